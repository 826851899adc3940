from types import ModuleType

from .._errors import FunctionNotFoundError as FunctionNotFoundError


class NotSupportedError(RuntimeError):
    """Others catch it. Nothing here raises it."""


def address_of(module: ModuleType, symbol: bytes, per_thread_symbol: bytes | None) -> int:
    try:
        return int(module._find_symbol(symbol, per_thread_symbol))
    except FunctionNotFoundError:
        return 0
