import os
import shutil

import pytest
from cudagen.model.serialize import loads
from support.builds import cudagen
from support.toolkits import write_toolkit


def parse(folder, **env):
    result = cudagen("parse", "--cuda-home", folder, cache_dir=folder / "cache", env=env)
    assert result.returncode == 0, result.stderr
    return {constant.name: constant.value for constant in loads(result.stdout).constants}


def test_a_change_is_seen_by_content_even_in_an_included_header_of_the_same_size_and_time(tmp_path):
    inner = write_toolkit(tmp_path, '#include "inner.h"') / "include/inner.h"
    for value in (1, 2, 1):
        inner.write_text(f"#define VALUE {value}\n")
        os.utime(inner, (0, 0))
        assert parse(tmp_path)["VALUE"] == value


def test_the_compiler_and_its_options_are_part_of_the_key(tmp_path):
    write_toolkit(tmp_path, "#define VALUE ((char)-1)")
    assert [parse(tmp_path, CC=f"cc -f{sign}-char")["VALUE"] for sign in ("signed", "unsigned")] == [-1, 255]


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"41", b"42"), lambda _: b""]
)
def test_a_damaged_entry_is_made_again(damage, tmp_path):
    write_toolkit(tmp_path, "#define VALUE 41")
    parse(tmp_path)
    (entry,) = (tmp_path / "cache/models").glob("driver-*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert parse(tmp_path)["VALUE"] == 41


@pytest.mark.parametrize(
    "include",
    [
        "include",
        "targets/{machine}-linux/include",
        "nvidia/cu13/include",
        "lib/python3.12/site-packages/nvidia/cuda_runtime/include",
        ".",
    ],
)
def test_each_layout_of_an_installation(include, tmp_path):
    source = write_toolkit(tmp_path / "source", "#define VALUE 7") / "include"
    shutil.copytree(source, tmp_path / "home" / include.format(machine=os.uname().machine))
    assert parse(tmp_path / "home")["VALUE"] == 7
