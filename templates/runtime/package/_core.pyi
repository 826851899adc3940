from ._typing import _Handle, _Struct

Handle = _Handle
Struct = _Struct
