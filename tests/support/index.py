"""A package index in a folder, with toy toolkits laid out as NVIDIA's are."""

import os
import zipfile

HEADER = """
typedef enum {{ CUDA_SUCCESS }} CUresult;
typedef enum {{ {members} }} CUcolour;
CUresult cuPaint(CUcolour colour);
#define CUDA_VERSION {number}
"""


class Index:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.env = only_index(folder.as_uri())

    def add(self, version, members="RED", header_release=None, pin=None):
        major, minor = map(int, (header_release or version).split(".")[:2])
        header = HEADER.format(members=members, number=1000 * major + 10 * minor)
        self.add_wheel("nvidia-cuda-runtime", version, {f"nvidia/cu{major}/include/cuda.h": header})
        requirement = f"Requires-Dist: nvidia-cuda-runtime{pin or f'=={version}.*'}; extra == 'cudart'"
        self.add_wheel("cuda-toolkit", version, {}, "Provides-Extra: cudart", requirement)

    def add_wheel(self, name, version, files, *metadata):
        project, stem = self.folder / name, f"{name.replace('-', '_')}-{version}"
        project.mkdir(exist_ok=True)
        files[f"{stem}.dist-info/METADATA"] = "\n".join(
            ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata, ""]
        )
        files[f"{stem}.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        files[f"{stem}.dist-info/RECORD"] = ""
        with zipfile.ZipFile(project / f"{stem}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        self.list_wheels(name)

    def list_wheels(self, name):
        project = self.folder / name
        (project / "index.html").write_text("".join(f'<a href="{w.name}">{w.name}</a>' for w in project.glob("*.whl")))


def only_index(url):
    """The environment in which pip knows no other index."""
    cleared = {name: "" for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")}
    return cleared | {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": url, "PIP_NO_CACHE_DIR": "1", "PIP_RETRIES": "0"}
