"""Some releases of a library's headers disagree with every other release of the library. Its TOML names their signs."""

from cudagen.errors import CudagenError
from cudagen.model import Api, Record
from cudagen.spec import Library


def refuse_wrong_headers(library: Library, api: Api) -> None:
    for path, reason in library.source.refused_fields.items():
        name, _, field = path.partition(".")
        ctype = api.named(name)
        record = api.definition(ctype) if ctype else None
        if isinstance(record, Record) and any(each.name == field for each in record.fields or ()):
            raise CudagenError(f"These headers of {library.name} cannot be used. They have the field {path}; {reason}.")
