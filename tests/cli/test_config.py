import subprocess
import sys

import pytest
from cudagen.cli import load_command
from cudagen.cli._options import keys_of
from cudagen.config import BUILD_KEYS
from cudagen.errors import CudagenError
from cudagen.hooks import Project
from cudagen.options import Options
from support.builds import cudagen
from support.toolkits import write_toolkit

TABLE = '[tool.cudagen]\ncuda-home = "cuda"\npackage = "acme._cuda"\nonly = ["f"]\nout = "src"\nwheel = true\n'


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["clean", "BOM and CRLF"]
)
def test_options_come_from_the_nearest_pyproject_and_the_command_line_wins(save, tmp_path):
    write_toolkit(tmp_path / "cuda", "int f(void); int g(void);")
    (tmp_path / "pyproject.toml").write_bytes(save(TABLE).encode())
    assert "1 function;" in cudagen("generate", cwd=tmp_path / "cuda").stdout
    assert (tmp_path / "src/acme/_cuda/driver.pyx").exists()
    assert "2 functions" in cudagen("generate", "--only", "?", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[tool.cudagen]\npackge = "a"', "no key 'packge'. Did you mean 'package'?"),
        ("[tool.cudagen]\ncuda-version = 13.10", "Write a quoted string"),
        ('[tool.cudagen]\nerrors = "ignore"', "'ignore' is not one of"),
        ("[tool.cudagen.diff]\nwheel = true", "[tool.cudagen.diff] has no key 'wheel'"),
        ("[tool.cudagen", "not valid TOML"),
    ],
)
def test_refusals(text, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(text)
    result = cudagen("generate", cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize(
    "arguments", ["generate --wheel", "parse --errors raise", "parse --library all", "sync --cuda-home ."]
)
def test_an_option_that_cannot_apply_is_refused(arguments, tmp_path):
    result = cudagen(*arguments.split(), cwd=tmp_path, env={"CUDA_HOME": write_toolkit(tmp_path, "")})
    assert (result.returncode, result.stdout) == (2, "")


def test_the_top_table_has_the_options_of_build():
    assert keys_of(load_command("build")) == BUILD_KEYS


def test_the_hooks_read_the_table_as_build_does(tmp_path, monkeypatch):
    file = tmp_path / "pyproject.toml"
    file.write_text(f'{TABLE}cache-dir = "kept"\n[tool.cudagen.build]\nerrors = "raise"\n[tool.cudagen.diff]\n')
    monkeypatch.setenv("CUDAGEN_CACHE_DIR", "")
    request = Project(tmp_path).request
    assert request.options == Options("acme._cuda", ("f",), "raise", comments=False) and not request.wheel
    assert (request.out, request.cache_dir) == (tmp_path / "src", tmp_path / "kept")
    monkeypatch.setenv("CUDAGEN_CACHE_DIR", "other")
    assert Project(tmp_path).request.cache_dir == tmp_path / "other"
    for more, message in (("[tool.cudagen.biuld]", "Did you mean 'build'"), ('cuda-version = "13"', "only one of")):
        file.write_text(TABLE + more)
        with pytest.raises(CudagenError, match=message):
            Project(tmp_path)


def test_the_hooks_do_not_import_the_command_line():
    script = "import sys, cudagen.hooks; print({'click', 'cudagen.cli'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
