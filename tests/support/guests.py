"""Python for another target, from conda-forge, under qemu or Wine."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from cudagen.files import cache_folder, digest, locked
from cudagen.targets import TARGETS
from support import conda
from support.hosting import HOST
from support.toolkits import CACHE, ROOT

FOREIGN = [name for name, target in TARGETS.items() if not target.runs_here]
VERSION = "{}.{}".format(*sys.version_info)
FOR_TESTS = ("click", "cloudpickle", "colorama", "jinja2", "ml-dtypes", "numpy", "packaging", "pytest", "rich")
NVIDIAS = [
    f"nvidia-{each}==13.1.*" for each in ("cuda-nvrtc", "cuda-runtime", "cuda-crt", "nvjitlink", "nvfatbin", "nvvm")
]
# The tests get NVIDIA's wheels. They name the fake driver's folder as they would on Linux.
AT_START = f"import os, sys; '{HOST}' in os.environ and sys.path.append(os.path.join(sys.prefix, 'nvidias'))\n"
ON_WINDOWS = "import os; os.added = [os.add_dll_directory(each) for each in os.environ.get('LD_LIBRARY_PATH', '').split(';') if each]"


class Guest:
    def __init__(self, name):
        self.target = TARGETS[name]
        self.prefix = (
            cache_folder(CACHE, "guests") / f"{name}-{digest(VERSION, AT_START, ON_WINDOWS, *FOR_TESTS, *NVIDIAS)[:8]}"
        )
        self.site = self.prefix / ("Lib" if self.target.is_windows else f"lib/python{VERSION}") / "site-packages"
        self.nvidias = self.prefix / "nvidias"
        glibc = [] if self.target.is_windows else [f"sysroot_{self.target.conda_platform} 2.28.*"]
        conda.install(self.prefix, [f"python {VERSION}.*", *glibc], self.target)
        with locked(self.prefix / "pip.lock"):
            if not (self.site / "tests.pth").exists():
                self.install(self.site, *FOR_TESTS), self.install(self.nvidias, *NVIDIAS)
                (self.site / "tests.pth").write_text(AT_START + (ON_WINDOWS if self.target.is_windows else ""))
                self.run("-c", "")  # Wine sets itself up

    def install(self, folder, *requirements):
        platforms = [f"--platform={tag}" for tag in self.target.accepted_tags]
        options = [
            "-q",
            "--no-compile",
            "--no-warn-conflicts",
            "--upgrade",
            "--only-binary=:all:",
            *platforms,
            "--target",
            folder,
        ]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *requirements], check=True)

    def spelled(self, value):
        """A path, or a list of them, as a variable has it there."""
        if isinstance(value, list):
            return (";" if self.target.is_windows else ":").join(map(self.spelled, value))
        return (
            "Z:" + str(value).replace("/", "\\") if self.target.is_windows and isinstance(value, Path) else str(value)
        )

    @property
    def command(self):
        if self.target.is_windows:
            return [shutil.which("wine64") or "/usr/lib/wine/wine64", self.prefix / "python.exe"]
        # The kernel cannot start a foreign program, so this script stands for it, in `sys.executable` too.
        script, root = self.prefix / "bin/python-under-qemu", next(self.prefix.glob("*-conda-linux-gnu/sysroot"))
        if not script.exists():
            words = [shutil.which(f"qemu-{self.target.machine}"), "-L", root, "-0", script, self.prefix / "bin/python"]
            script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
            script.chmod(0o755)
        return [script]

    def run(self, *arguments, cwd=ROOT, **variables):
        """Return what it has written. Wine's Python needs pipes for all three streams."""
        unwanted = ("CUDA_", "LD_", "PYTHON", "PYTEST_")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        environment |= {"WINEPREFIX": str(self.prefix / "wine"), "WINEDEBUG": "-all", "PYTHONUTF8": "1"}
        environment["WINEDLLOVERRIDES"] = "ucrtbase=n,b"  # conda's copy of Microsoft's C library: Wine's lacks a part
        environment |= {name: self.spelled(value) for name, value in variables.items()}
        command = [*self.command, *map(self.spelled, arguments)]
        # In a session of its own, the signals that a test or Wine sends to a group reach nothing else.
        streams = {"input": "", "capture_output": True, "text": True, "errors": "replace"}
        result = subprocess.run(command, cwd=cwd, env=environment, start_new_session=True, timeout=3000, **streams)
        assert result.returncode == 0, result.stdout[-20000:] + result.stderr[-4000:]
        return result.stdout

    def run_tests(self, folder, *arguments):
        with self._host() as address:
            variables = {HOST: address, "CUDAGEN_TESTS_TARGET": self.target.name, "CUDAGEN_CACHE_DIR": CACHE}
            variables["PYTHONPATH"] = ROOT / "generator"
            return self.run(
                "-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", folder, *arguments, **variables
            )

    @contextmanager
    def _host(self):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "CUDAGEN_TESTS_TARGET": self.target.name}
        command = [sys.executable, "-c", "from support.hosting import serve; serve()"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().strip()
            finally:
                server.kill()


guest = cache(Guest)
