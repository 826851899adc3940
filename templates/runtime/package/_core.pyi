from typing import Any

from ._typing import _Handle, _Record, _RecordArray, _Struct

Handle = _Handle
Struct = _Struct
Record = _Record
RecordArray = _RecordArray

def _table_of(record: _Struct) -> Any: ...
