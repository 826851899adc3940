"""What a function does with a stream or a graph."""

from collections.abc import Container, Sequence
from fnmatch import fnmatchcase

from cudagen.plan import types
from cudagen.plan.inference import Use
from cudagen.plan.regions import Regions
from cudagen.spec import Library, roles
from cudagen.spec.tables import Work

# How many names each kind of work has in `on`, if not one.
_NAMES_IN_ON: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("copy", "transfer", "poll", "begin_group", "end_group"), (0,)),
    **dict.fromkeys(("launch", "finish", "end_context"), (0, 1)),
    **dict.fromkeys(("add_node", "open_node", "copy_graph", "instantiate"), (2,)),
    **dict.fromkeys(("set_executable", "launch_executable"), (2,)),
}


def plan_work(names: Sequence[str], members: Container[str], library: Library) -> Work | None:
    """The first entry that matches, and whose parameters the function has."""
    for globs, work in library.work.items():
        if any(fnmatchcase(name, glob) for name in names for glob in globs.split()) and all(
            name in members for name in work.on
        ):
            counts = _NAMES_IN_ON.get(work.does, (1,))
            if len(work.on) not in counts:
                raise (library.place / "work" / globs).error(f"{work.does!r} needs {counts[-1]} names in `on`.")
            return work
    return None


def implied_work(uses: Sequence[Use], regions: Regions, registered: Container[str]) -> Work | None:
    """A function that uses device memory is taken to launch something: on its one stream, or else on its handle's.

    It only stores the parameters that are `registered`.
    """
    uses = [use for use in uses if use.name not in registered]
    memory = [(use.role, use.region) for use in uses if isinstance(use.role, roles.Buffer) and use.region]
    used = [(role, region) for role, region in memory if not (role.kept_by or role.described_by)]
    if not any(role.kept_as or regions.may_be(region.side, "device") for role, region in used):
        return None
    handles = [
        (use.name, use.type) for use in uses if isinstance(use.role, roles.Input) and isinstance(use.type, types.Handle)
    ]
    streams = [name for name, handle in handles if handle.is_stream]
    with_streams = [name for name, handle in handles if handle.stream_helper]
    return Work("launch", tuple(streams if len(streams) == 1 else with_streams[:1]))
