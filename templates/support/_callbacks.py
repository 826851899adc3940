"""The Python callables that CUDA may call, and what keeps each alive."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

_tokens = itertools.count(1)
_live: "weakref.WeakValueDictionary[int, Callback]" = weakref.WeakValueDictionary()
_held: dict[int, object] = {}  # by the token that will let go of it
_forever: dict[object, Any] = {}  # by identity, so that passing one again costs nothing
_current = threading.local()  # for a callback that has no user data, and runs within the call
_lock = threading.Lock()


class Callback:
    def __init__(self, function: Callable[..., Any], data: object) -> None:
        self.function, self.data = function, data
        self._calls, self._is_once = 0, False
        with _lock:
            self.token = next(_tokens)
        _live[self.token] = self

    def keep(self, owner_of_data: object) -> None:
        self._owner_of_data = owner_of_data

    def make_current(self) -> None:
        _current.token = self.token

    def keep_forever(self) -> None:
        _forever[_identity(self.function, self.data)] = self
        _held[self.token] = self

    def keep_until_called(self) -> None:
        with _lock:
            self._is_once = not self._calls and self.token not in _held
            if self._is_once:
                _held[self.token] = self

    def was_last_call(self) -> bool:
        self.make_current()  # the function may have made another one current
        with _lock:
            self._calls += 1
            return self._is_once


def callback_for(function: Callable[..., Any], data: object) -> Callback:
    return _forever.get(_identity(function, data)) or Callback(function, data)


def find(token: int) -> Callback:
    callback = _live.get(token or getattr(_current, "token", 0))
    if callback is None:
        raise RuntimeError("CUDA called a Python callback after the graph or struct that kept it was gone")
    return callback


def hold(callbacks: list[Callback]) -> int:
    with _lock:
        token = next(_tokens)
    _held[token] = callbacks
    return token


def let_go(token: int) -> None:
    _held.pop(token, None)


def address_of(function: Any) -> int:
    """A ctypes function is called directly, so no one learns when CUDA is done with it."""
    import ctypes

    _forever[id(function)] = function
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _identity(function: Any, data: object) -> object:
    # A bound method is a new object each time it is named, and so is a large int.
    parts = (function.__self__, function.__func__) if hasattr(function, "__func__") else (function,)
    return tuple(map(id, parts)), data if type(data) is int else (id(data),)
