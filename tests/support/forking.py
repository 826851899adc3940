"""`python -m module`, forked from an interpreter that has imported the usual packages and has done nothing else.

Importing pip, Cython or pytest takes longer than most of the jobs that the tests give them.
"""

import gc
import importlib
import os
import pickle
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

CYTHON = ("Cython.Compiler.Main", "Cython.Compiler.ParseTreeTransforms", "Cython.Compiler.ModuleNode")
PIP = tuple(f"pip._internal.{name}" for name in ("cli.main", "commands.index", "commands.download", "commands.install"))
TESTS = ("numpy", "pytest", "support.builds", "support.fake", "support.peer", "support.shortcuts")
IMPORTS = {"cython": CYTHON, "pip": PIP, "support.isolation": TESTS}
_starting = threading.Lock()
_servers = []  # or Python would warn that each is still running


def run_module(module, arguments, *, cwd=None, env=None, timeout=None):
    """As `subprocess.run` with captured text. It starts a new interpreter if a fork could not honour `env`."""
    env, arguments = dict(os.environ if env is None else env), list(map(str, arguments))
    with _starting:
        server, its_settings = _server(IMPORTS[module])
    if _read_at_start(env) != its_settings:
        return run_in_new_interpreter(module, arguments, cwd=cwd, env=env, timeout=timeout)
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        with theirs:
            socket.send_fds(server, [b"."], [theirs.fileno(), out.fileno(), errors.fileno()])
        ours.sendall(pickle.dumps((module, arguments, Path(cwd or ".").absolute(), env, timeout)))
        status = int(ours.recv(16))
        out.seek(0), errors.seek(0)
        texts = (each.read().decode(errors="replace") for each in (out, errors))
        return subprocess.CompletedProcess([module, *arguments], status, *texts)


def run_in_new_interpreter(module, arguments, **options):
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)


def _read_at_start(env):
    """The variables that the loader and Python read only once. PYTHONPATH can be made up for."""
    names = (
        name for name in env if name.startswith(("LD_", "PYTHON")) and name not in ("PYTHONPATH", "PYTHONIOENCODING")
    )
    return {name: env[name] for name in names if env[name]}


@cache
def _server(imports):
    """It ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-P", "-m", "support.forking", *imports]
        _servers.append(subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, env=environment))
    return ours, _read_at_start(os.environ)


def _next_job(requests):
    """Returns only in a new process, whose parent reports its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            with socket.socket(fileno=descriptors[0]) as client:
                job = pickle.load(client.makefile("rb"))
                if child := os.fork():
                    client.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
                    os._exit(0)
            for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *descriptors[1:]]):
                os.dup2(descriptor, number)
            return job
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def _serve(imports):
    for name in imports:
        with suppress(ImportError):  # another version of pip
            importlib.import_module(name)
    gc.freeze()
    module, arguments, cwd, env, timeout = _next_job(socket.socket(fileno=os.dup(0)))
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:1] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = [module, *arguments]
    signal.alarm(timeout or 0)
    if module == "cython":
        gc.disable()  # as cudagen has it
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve(sys.argv[1:])
