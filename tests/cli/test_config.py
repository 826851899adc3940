import pytest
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
