"""Each of cuRAND's distributions, from each kind of generator, on the device and on the host."""

import itertools
from functools import partial

from support.curand_cases import DRAWS


def programs(library):
    kinds = [member.name for member in library.module.RngType]
    for name, kind, is_on_host, count in itertools.product(DRAWS, kinds, (False, True), (7, 4098)):
        # These take a second to set up, and the host's share their code.
        if not (is_on_host and count > 7) and not (kind == "PSEUDO_MT19937" and is_on_host):
            yield f"curand {name} {kind} on the {'host' if is_on_host else 'device'} {count}", partial(draw, name, kind, is_on_host, count)  # fmt: skip


def draw(name, kind, is_on_host, count, rand, _):
    count += count % 2 * ("normal" in name)
    rand.repeat_from_here()
    generator = (rand.create_generator_host if is_on_host else rand.create_generator)(rand.RngType[kind])
    output = rand.ample(DRAWS[name].dtype, 2 * count, is_on_host=is_on_host)
    output.length = count * output.item_size
    rand.call(name, generator, output, count, *DRAWS[name].parameters)


def shared(module):
    return None
