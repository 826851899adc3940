"""Wheels from the package index, unpacked whole or with just their headers."""

import logging
import shutil
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement

from cudagen.targets import Target
from cudagen.toolkit import index, remote, unpacked
from cudagen.toolkit.unpacked import Layout

_PIPS_AT_ONCE = 4


def fetch(wanted: Mapping[Path, str], layout: Layout, scratch: Path, target: Target | None) -> None:
    """Fill each folder from its requirement. The folder's name tells whether the headers are enough."""
    in_parts = [folder for folder in wanted if unpacked.is_for_headers(folder)]
    with ThreadPoolExecutor(_PIPS_AT_ONCE) as pool:
        urls = dict(zip(in_parts, pool.map(lambda each: index.wheel_url(wanted[each], target), in_parts), strict=True))
    for folder, requirement in wanted.items():
        if (url := urls.get(folder)) and _read_headers(requirement, url, folder, layout):
            continue
        with (
            tempfile.TemporaryDirectory(dir=scratch) as downloads,
            index.opened(index.download_one(requirement, Path(downloads), target)) as wheel,
        ):
            if folder in urls and not url and not Requirement(requirement).url:
                _warn_of_whole(requirement, "pip could not read a part of it")
            unpacked.unpack(wheel, folder, layout)


def _warn_of_whole(requirement: str, cause: object) -> None:
    logging.getLogger(__name__).warning("Downloading all of %s for its headers, since %s.", requirement, cause)


def _read_headers(requirement: str, url: str, folder: Path, layout: Layout) -> bool:
    """False if it takes the whole wheel."""
    address = urlsplit(url)
    try:
        with (
            index.opened(Path(url2pathname(address.path)))
            if address.scheme == "file"
            else remote.opened(url, index.settings(), partial(unpacked.place_in, folder, layout))
        ) as wheel:
            unpacked.unpack(wheel, folder, layout)
    except remote.PartsError as error:
        _warn_of_whole(requirement, error)
        shutil.rmtree(folder, ignore_errors=True)
        return False
    return True
