"""Headers without their libraries, from index servers that the tests start."""

import os
import random
import shlex
import shutil
import subprocess
import sys
from urllib.parse import quote

import pytest
from cudagen.errors import CudagenError
from cudagen.files import cache_folder
from cudagen.selection import select
from cudagen.toolkit import index as pip
from support.builds import cudagen
from support.index import Index, only_index
from support.server import serving, write_certificate
from support.toolkits import CACHE

HEADER = "int paint_version(void);\n" * 20
LIBRARY = random.Random(0).randbytes(2 << 20)
FEW_BYTES = 200_000
TOML = '[library]\ntitle = "Paint"\nheaders = ["paint.h"]\nsoname = "libpaint.so.1"\nwheel = "paint"\n'


@pytest.fixture
def fetch(index, tmp_path, monkeypatch):
    """Gives the `Located`. In the wheel, the library lies between two runs of headers."""
    files = {f"paint/include/paint_{number}.h": HEADER for number in range(100)}
    files |= {"paint/lib/libpaint.so.1": LIBRARY, "paint/lib/libpaint_static.a": LIBRARY[::-1]}
    files |= {"paint/include/paint.h": HEADER, "paint/bin/painter": LIBRARY}
    index.add_wheel("paint", "1.0", files)
    (tmp_path / "paint.toml").write_text(TOML)

    def run(url, headers_only=True, **settings):
        pip.settings.cache_clear()
        bundles = dict.fromkeys(("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), "")
        for name, value in (only_index(url) | bundles | settings).items():
            monkeypatch.setenv(name, str(value)) if value else monkeypatch.delenv(name, raising=False)
        (located,) = select(
            None, [str(tmp_path / "paint.toml")], tmp_path / "cache", headers_only=headers_only
        ).libraries
        assert located.find_header("paint.h").read_text() == located.find_header("paint_99.h").read_text() == HEADER
        return located

    yield run
    pip.settings.cache_clear()


def is_in_parts(server):
    return 0 < server.bytes_of("paint") < FEW_BYTES and not server.sent_whole("paint")


def test_headers_come_in_a_few_ranges_and_then_need_no_network(fetch, index, tmp_path):
    with serving(index.folder) as server:
        located = fetch(f"http://{server.address}")
    assert is_in_parts(server) and len(server.answers) <= 8
    assert located.wheel_folders == ("paint/lib",) and not list(tmp_path.glob("cache/**/libpaint*"))
    assert fetch(f"http://{server.address}").include_dirs == located.include_dirs


def test_a_server_that_takes_no_range_from_the_end(fetch, index):
    with serving(index.folder, ranges="from the start") as server:
        fetch(f"http://{server.address}")
    assert is_in_parts(server)


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ("none", "does not answer range requests"),
        ("cut short", "could not read a part"),
        ("garbled", "could not read a part"),
    ],
)
def test_else_the_whole_wheel_is_downloaded_and_only_its_headers_are_kept(
    ranges, cause, fetch, index, tmp_path, caplog
):
    with serving(index.folder, ranges=ranges) as server:
        fetch(f"http://{server.address}")
    assert "Downloading all of paint" in caplog.text and cause in caplog.text
    assert server.sent_whole("paint") and not list(tmp_path.glob("cache/**/libpaint*"))


@pytest.mark.parametrize("place", ["url", "pip.conf", ".netrc"])
def test_pips_credentials_apply(place, fetch, index, tmp_path):
    with serving(index.folder, credentials="me:p@ss/word") as server:
        plain, url = f"http://{server.address}", f"http://me:{quote('p@ss/word', safe='')}@{server.address}"
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {url}")
        (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password p@ss/word")
        if place == "url":
            fetch(url)
        elif place == "pip.conf":
            fetch("", PIP_CONFIG_FILE=tmp_path / "pip.conf")
        else:
            fetch(plain, NETRC=tmp_path / "netrc")
    assert is_in_parts(server)


def test_a_password_is_in_no_message_and_no_file(fetch, index, tmp_path, caplog):
    with serving(index.folder, credentials="me:sesame", ranges="cut short") as server:
        fetch(f"http://me:sesame@{server.address}")
    assert "Downloading all" in caplog.text and "sesame" not in caplog.text
    assert not [path for path in tmp_path.glob("cache/**/*") if path.is_file() and b"sesame" in path.read_bytes()]


@pytest.mark.parametrize("setting", ["PIP_PROXY", "http_proxy"])
def test_pips_proxy_applies(setting, fetch, index, offline):
    with serving(index.folder) as proxy:
        fetch(offline["PIP_INDEX_URL"].removesuffix("/simple"), **{setting: f"http://{proxy.address}"})
    assert is_in_parts(proxy)


def test_pips_certificates_apply(fetch, index, tmp_path):
    theirs, ours = write_certificate(tmp_path / "server.pem"), write_certificate(tmp_path / "client.pem")
    with serving(index.folder, theirs, ours) as server:
        with pytest.raises(CudagenError, match="could not be reached"):
            fetch(f"https://{server.address}", PIP_CLIENT_CERT=ours)
        assert not server.answers
        fetch(f"https://{server.address}", PIP_CERT=theirs, PIP_CLIENT_CERT=ours)
    assert is_in_parts(server)


def test_a_trusted_host_needs_no_certificate(fetch, index, tmp_path):
    with serving(index.folder, write_certificate(tmp_path / "server.pem")) as server:
        fetch(f"https://{server.address}", PIP_TRUSTED_HOST=server.address)
    assert is_in_parts(server)


@pytest.mark.parametrize("case", ["find-links", "[download]", "build tags"])
def test_the_headers_are_those_of_the_wheel_that_pip_would_download(case, fetch, index, tmp_path):
    other = Index(tmp_path / "other")
    files = dict.fromkeys(("paint/include/paint.h", "paint/include/paint_99.h"), HEADER)
    other.add_wheel("paint", "1.0" if case == "build tags" else "3.0", files | {"paint/include/chosen.h": ""})
    (wheel,) = other.folder.glob("paint/*.whl")
    (tmp_path / "pip.conf").write_text(f"[download]\nindex-url = {other.folder.as_uri()}\n")
    if case == "build tags":
        wheel.rename(index.folder / "paint/paint-1.0-10-py3-none-any.whl")
        shutil.copy(
            index.folder / "paint/paint-1.0-py3-none-any.whl", index.folder / "paint/paint-1.0-9-py3-none-any.whl"
        )
        index.list_wheels("paint")
    with serving(index.folder) as server:
        url = f"http://{server.address}"
        if case == "[download]":
            (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {url}\n" + (tmp_path / "pip.conf").read_text())
            located = fetch("", PIP_CONFIG_FILE=tmp_path / "pip.conf")
        else:
            located = fetch(url, PIP_FIND_LINKS=other.folder / "paint")
    assert located.find_header("chosen.h")


def test_damage_is_mended_and_a_later_build_gets_the_library(fetch, index):
    with serving(index.folder) as server:
        url = f"http://{server.address}"
        fetch(url).find_header("paint.h").write_text("int damaged;")
        (fetch(url).wheel / "left_out/libraries").unlink()
        assert fetch(url).wheel_folders == ("paint/lib",) and not server.sent_whole("paint")
        whole = fetch(url, headers_only=False)
    assert (whole.library_dirs[0] / "libpaint.so.1").read_bytes() == LIBRARY
    assert fetch(url).include_dirs == whole.include_dirs


@pytest.fixture
def toolkit_with_paint(index, tmp_path):
    """Gives the TOML of a library that is one of the toolkit's components."""
    index.add("13.1.0")
    library = tmp_path / "libpaint.so"
    code = "int paint_version(void) { return 7; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=code, text=True, check=True)
    files = {
        "nvidia/cu13/lib/libpaint.so.4": library.read_bytes() + LIBRARY,
        "nvidia/cu13/include/paint.h": "int paint_version(void), paint_never(void), paint_new(void);",
    }
    index.add_wheel("nvidia-paint", "4.2.0", dict(files))
    index.add_wheel("nvidia-paint", "4.1.0", dict(files))
    requirements = ("nvidia-cuda-runtime==13.1.0.*; extra == 'cudart'", "nvidia-paint==4.2.0.*; extra == 'paint'")
    extras = ("Provides-Extra: cudart", "Provides-Extra: paint")
    index.add_wheel("cuda-toolkit", "13.1.0", {}, *extras, *(f"Requires-Dist: {each}" for each in requirements))

    def write(more='binary_components = ["paint"]\nheaders_only = true', soname="libpaint.so.4"):
        text = f'[library]\ntitle = "Paint"\nheaders = ["paint.h"]\nsoname = "{soname}"\ncomponents = ["paint"]\n'
        (tmp_path / "paint.toml").write_text(f'{text}never_exported = ["paint_nev*"]\n{more}')
        return tmp_path / "paint.toml"

    return write


def test_a_toolkits_library_is_left_to_the_pip_command_that_is_given(toolkit_with_paint, index, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/modules").symlink_to(cache_folder(CACHE, "modules"))
    site, arguments = tmp_path / "out", ("--cuda-version", "13.1", "--library", toolkit_with_paint())

    def call(*functions):
        script = "from cudabind import paint\n" + "".join(
            f"try: print(paint.{name}())\nexcept paint.LoadError as error: print(error)\n" for name in functions
        )
        return subprocess.check_output([sys.executable, "-c", script], cwd=site, text=True)

    def install(*requirements):
        command = [sys.executable, "-m", "pip", "install", "-qU", "--target", site, *requirements]
        subprocess.run(command, env=os.environ | index.env, check=True)

    with serving(index.folder) as server:
        env = only_index(f"http://{server.address}")
        result = cudagen("build", *arguments, "--out", site, cache_dir=tmp_path / "cache", env=env)
    assert is_in_parts(server) and "soname" not in result.stderr
    command = "pip install 'nvidia-paint==4.*'"
    assert command in result.stdout and command in call("paint_version")

    install("nvidia-paint==4.1.0")
    version, never, new = call("paint_version", "paint_never", "paint_new").splitlines()
    assert version == "7" and "upgrade" in new
    assert "no known release of the library exports it" in never and "upgrade" not in never

    install(*shlex.split(command)[2:])
    new = call("paint_new")
    assert "does not export it" in new and "upgrade" not in new


def test_a_wrong_soname_is_reported(toolkit_with_paint, index, tmp_path):
    for more in ('binary_components = ["paint"]\nheaders_only = true', "", 'binary_components = ["paint"]'):
        arguments = ("--cuda-version", "13.1", "--library", toolkit_with_paint(more, "libpaint.so.{major}"))
        result = cudagen("generate", *arguments, cwd=tmp_path, cache_dir="cache", env=index.env)
        assert "will load libpaint.so.13, but its wheel has only libpaint.so.4. Check `soname`" in result.stderr
