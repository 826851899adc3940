"""Each of cuRAND's distributions, from each kind of generator, on the device and on the host."""

import itertools
from functools import cache, partial

from support.curand_cases import DRAWS


def programs(library):
    kinds = [member.name for member in library.module.RngType]
    for name, kind, is_on_host, count in itertools.product(DRAWS, kinds, (False, True), (7, 4098)):
        title = f"curand {name} {kind} on the {'host' if is_on_host else 'device'} {count}"
        yield title, partial(draw, name, kind, is_on_host, count)
    for method in library.module.Method:
        yield f"curand {method.name}", partial(draw, "generate_poisson", "PSEUDO_DEFAULT", False, 7, method=method)


def draw(name, kind, is_on_host, count, rand, generators, method=None):
    """A generator takes long to start, so each is used throughout, and no two runs have the same numbers."""
    count += count % 2 * ("normal" in name)
    generator = generators(kind, is_on_host)
    output = rand.ample(DRAWS[name].dtype, 2 * count, is_on_host=is_on_host)
    output.length = count * output.item_size
    if method is None:
        rand.call(name, generator, output, count, *DRAWS[name].parameters)
    else:
        rand.call(f"{name}_method", generator, output, count, *DRAWS[name].parameters, method)


def shared(module):
    return cache(lambda kind, is_on_host: (module.create_generator_host if is_on_host else module.create_generator)(module.RngType[kind]))  # fmt: skip
