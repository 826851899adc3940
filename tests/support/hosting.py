"""When the tests run under qemu or Wine, the helpers that run cudagen or a compiler are called on the host.

`support.guests` starts this module there as a server. Both sides see the same files.
"""

import functools
import io
import os
import pickle
import sys
import threading
from importlib import import_module
from multiprocessing.connection import Client, Listener
from pathlib import Path, PurePath

from cudagen.targets import target_named

TARGET = target_named(os.environ.get("CUDAGEN_TESTS_TARGET"))
HOST = "CUDAGEN_TESTS_HOST"  # in a guest, the server's port and its password


def on_host(function):
    if HOST not in os.environ:
        return function

    @functools.wraps(function)
    def call(*arguments, **keywords):
        port, password = os.environ[HOST].split()
        with Client(("127.0.0.1", int(port)), authkey=password.encode()) as server:
            server.send_bytes(_pickled((function.__module__, function.__name__, arguments, keywords)))
            result = server.recv()
        if isinstance(result, BaseException):
            raise result
        return result

    return call


def local_path(text):
    """Wine has the host's root as the drive Z."""
    return Path(f"Z:{text}" if sys.platform == "win32" and text.startswith("/") else text)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value):
        return (local_path, (value.as_posix().removeprefix("Z:"),)) if isinstance(value, PurePath) else NotImplemented


def _pickled(value):
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _answer(client):
    with client:
        module, name, arguments, keywords = client.recv()
        try:
            result = getattr(import_module(module), name)(*arguments, **keywords)
        except Exception as error:
            result = RuntimeError(f"On the host: {error!r}")
        client.send_bytes(_pickled(result))


def serve():
    password = os.urandom(16).hex()
    with Listener(("127.0.0.1", 0), authkey=password.encode(), backlog=16) as listener:
        print(listener.address[1], password, flush=True)
        os.dup2(2, 1)
        while True:
            threading.Thread(target=_answer, args=(listener.accept(),)).start()
