"""A version or a folder -> verified headers, and the shared libraries that came with them."""

from cudagen.toolkit.contents import Toolkit
from cudagen.toolkit.fetch import cached_releases, fetch_toolkit, is_cached, list_releases
from cudagen.toolkit.local import local_toolkit
from cudagen.toolkit.located import Located, install_command, locate
from cudagen.toolkit.own_releases import OwnReleases
from cudagen.toolkit.versions import is_version, newest_patches, release_of

__all__ = [
    "Located",
    "OwnReleases",
    "Toolkit",
    "cached_releases",
    "fetch_toolkit",
    "install_command",
    "is_cached",
    "is_version",
    "list_releases",
    "local_toolkit",
    "locate",
    "newest_patches",
    "release_of",
]
