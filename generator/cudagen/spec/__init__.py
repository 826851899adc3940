"""A validated description of a library: where it comes from, and what its headers leave unsaid."""

from cudagen.spec.groups import ALL, GROUPS
from cudagen.spec.library import RESULT, STAND_INS, Entry, Library, with_major
from cudagen.spec.load import library_names, load_library
from cudagen.spec.references import is_path, name_of

__all__ = [
    "ALL", "GROUPS", "RESULT", "STAND_INS", "Entry", "Library", "is_path", "library_names", "load_library", "name_of",
    "with_major",
]  # fmt: skip
