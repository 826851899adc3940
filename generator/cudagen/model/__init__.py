"""Frozen dataclasses for what a header says. This package imports nothing else of cudagen but its error."""

from cudagen.model.api import (
    Alias,
    Api,
    Constant,
    Definition,
    Enum,
    Enumerator,
    Field,
    Function,
    Location,
    Omission,
    Record,
    Scalar,
    ScalarKind,
    Typedef,
    Variable,
    is_versioned,
)
from cudagen.model.types import VOID, Array, CType, Named, Parameter, Pointer, Signature, declaration, named_in

__all__ = [
    "VOID", "Alias", "Api", "Array", "CType", "Constant", "Definition", "Enum", "Enumerator", "Field",
    "Function", "Location", "Named", "Omission", "Parameter", "Pointer", "Record", "Scalar", "ScalarKind",
    "Signature", "Typedef", "Variable", "declaration", "is_versioned", "named_in",
]  # fmt: skip
