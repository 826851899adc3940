"""Seeded random programs that mix streams, deletions, captures and node updates, against a model with no streams.

Each program waits by itself only where the manual says that it must: for a stream that it named, before it uses an
array of that call anywhere else. CUDAGEN_TESTS_SEEDS says how many to run.
"""

import copy
import ctypes
import itertools
import os
import random
import weakref

import numpy as np
import pytest
from support.arrays import SIZE, CupyArray, Forwarding, Immutable, Interfaced, Library, Tensor, tensor_map
from support.streams import INCREMENT, LEGACY, PER_THREAD, goes_unaided
from support.values import ADDRESS

STREAMS = [LEGACY, PER_THREAD, *range(ADDRESS + 0x100, ADDRESS + 0x500, 0x100)]
BLOCKING = STREAMS[2:4]
CAPTURABLE = STREAMS[4:]


class Program:
    """A cell is the model's name for an array. It outlives the array, which a graph may still have."""

    def __init__(self, seed, driver, gpu, give=lambda array: array):
        self.random, self.driver, self.gpu, self.give = random.Random(seed), driver, gpu, give
        self.loops = random.Random(seed)  # whether a launch is repeated, and whether its stream keeps up
        homes = [each for each in STREAMS if each != PER_THREAD]
        kinds = (Tensor, CupyArray, Interfaced, Forwarding, Immutable)
        self.libraries = [Library(gpu, cls, self.random.choice(homes)) for cls in kinds]
        self.arrays, self.values, self.library_of, self.busy_on = {}, {}, {}, {}
        self.graphs, self.executables = {}, {}  # each has its nodes: (target, source)
        self.cells, self.storages, self.misreadings = itertools.count(), [], []
        gpu.blocking, gpu.moves_bytes = set(BLOCKING), True
        gpu.pinned, gpu.reads_pageable = (True, False) if seed % 2 else (False, True)

    def run(self, steps):
        actions = [self.create, self.delete, self.refill, self.read, self.launch, self.copy, self.fill, self.race]
        actions += [self.capture, self.build, self.change_node, self.instantiate, self.change_executable]
        actions += [self.launch_graph, self.launch_graph, self.destroy, self.launch, self.delete, self.create]
        actions += [self.from_the_host, self.on_a_new_thread, self.launch_with_maps, self.capture_by_a_library]
        for _ in range(steps):
            while sum(not isinstance(each, Immutable) for each in self.arrays.values()) < 3:
                self.create()
            self.random.choice(actions)()
        for cell in list(self.arrays):
            self.read(cell)
        while self.graphs or self.executables:
            self.destroy()
        self.arrays.clear()
        self.gpu.run()

    def pair(self):
        target = self.random.choice([cell for cell, array in self.arrays.items() if not isinstance(array, Immutable)])
        return target, self.random.choice([cell for cell in self.arrays if cell != target])

    def arguments(self, target, source):
        return [self.give(self.arrays[target]), self.give(self.arrays[source]), ctypes.c_size_t(SIZE)]

    def use(self, stream, *cells):
        for cell in cells:
            if (earlier := self.busy_on.pop(cell, stream)) != stream:
                self.gpu.order(stream, earlier)
            library = self.library_of[cell]
            is_default = stream == LEGACY or (stream == PER_THREAD and library.stream != LEGACY)
            if issubclass(library.cls, Forwarding) or not (is_default or stream == library.stream):
                self.busy_on[cell] = stream

    def create(self, library=None):
        cell, library, value = (
            next(self.cells),
            library or self.random.choice(self.libraries),
            self.random.randrange(256),
        )
        self.arrays[cell], self.values[cell], self.library_of[cell] = library.full(value), value, library
        self.storages.append(weakref.ref(self.arrays[cell].storage))
        return cell

    def delete(self):
        del self.arrays[self.random.choice(list(self.arrays))]

    def refill(self):
        cell, _ = self.pair()
        self.use(self.library_of[cell].stream, cell)
        self.values[cell] = self.random.randrange(256)
        self.library_of[cell].fill(self.arrays[cell], self.values[cell])

    def read(self, cell=None):
        cell, host = self.pair()[1] if cell is None else cell, np.zeros(SIZE, "u1")
        self.use(LEGACY, cell)
        self.driver.cuMemcpyDtoH(host, self.give(self.arrays[cell]), SIZE)
        if set(host) != {self.values[cell]}:
            self.misreadings.append((cell, host[0], self.values[cell]))

    def race(self):
        stream = self.random.choice(STREAMS)
        self.random.choice([self.gpu.run, self.driver.cuStreamSynchronize])(stream)

    def launch(self):
        (target, source), stream = self.pair(), self.random.choice(STREAMS)
        self.use(stream, target, source)
        for turn in range(self.loops.choice([1, 1, 3])):
            if turn and self.loops.random() < 0.3:
                self.gpu.run(stream)
            self.driver.cuLaunchKernel(INCREMENT, *[1] * 6, 0, stream, self.arguments(target, source), None)
        self.values[target] = (self.values[source] + 1) % 256

    def copy(self):
        (target, source), stream = self.pair(), self.random.choice([None, *STREAMS])
        self.use(stream or LEGACY, target, source)
        arrays = self.arguments(target, source)[:2]
        self.driver.cuMemcpyDtoDAsync(*arrays, SIZE, stream) if stream else self.driver.cuMemcpyDtoD(*arrays, SIZE)
        self.values[target] = self.values[source]

    def fill(self):
        (target, _), stream = self.pair(), self.random.choice(STREAMS)
        self.use(stream, target)
        self.values[target] = self.random.randrange(256)
        self.driver.cuMemsetD8Async(self.give(self.arrays[target]), self.values[target], SIZE, stream)

    def from_the_host(self):
        """A temporary, whose memory is written over as soon as it is dropped."""
        (target, _), stream, block = self.pair(), self.random.choice(STREAMS), self.gpu.allocate(SIZE)
        self.use(stream, target)
        block[:] = self.values[target] = self.random.randrange(255)
        weakref.finalize(source := block[:], block.fill, 255)
        self.storages.append(weakref.ref(source))
        self.driver.cuMemcpyDtoDAsync(self.give(self.arrays[target]), source, SIZE, stream)

    def on_a_new_thread(self):
        before = self.gpu.synchronisations
        with self.gpu.with_no_context():
            self.random.choice([self.launch, self.copy, self.fill, self.from_the_host])()
        assert self.gpu.synchronisations == before

    def launch_with_maps(self):
        """Of a temporary that is still being written, through a copy of its map."""
        (target, _), stream, source = self.pair(), self.random.choice(STREAMS), self.create()
        self.use(stream, target)
        maps = [copy.copy(tensor_map(self.driver, each)) for each in self.arguments(target, source)[:2]]
        del self.arrays[source]
        self.create()
        self.driver.cuLaunchKernel(INCREMENT, *[1] * 6, 0, stream, [*maps, ctypes.c_size_t(SIZE)], None)
        self.values[target] = (self.values[source] + 1) % 256

    def capture_by_a_library(self):
        """As torch.cuda.graph: the library keeps what it is shown, but not what a map describes, and synchronises."""
        library = self.random.choice(self.libraries[:3])
        if library.stream not in CAPTURABLE:
            return
        target, source = self.create(library), self.create(library)
        array, described = self.arguments(target, source)[:2]
        self.gpu.run(), self.gpu.cuStreamBeginCapture(library.stream, 0)
        if isinstance(array, library.cls):
            with pytest.raises(ValueError, match="stream_of"):
                self.driver.cuMemsetD8(array, 0, SIZE)
        arguments = [array, tensor_map(self.driver, described), ctypes.c_size_t(SIZE)]
        self.driver.cuLaunchKernel(INCREMENT, *[1] * 6, 0, library.stream, arguments, None)
        graph = self.gpu.captured.pop(library.stream)
        del self.arrays[source], described, arguments
        self.create(library)
        self.gpu.cuGraphLaunch(graph, library.stream), self.gpu.destroy(graph)
        self.values[target] = (self.values[source] + 1) % 256

    def capture(self):
        stream, pairs = self.random.choice(CAPTURABLE), [self.pair() for _ in range(2)]
        self.driver.cuStreamBeginCapture(stream, 0)
        for pair in pairs:
            self.driver.cuLaunchKernel(INCREMENT, *[1] * 6, 0, stream, self.arguments(*pair), None)
        _, graph = self.driver.cuStreamEndCapture(stream)
        self.graphs[graph] = dict(enumerate(pairs))

    def node(self, pair):
        return self.driver.CUDA_KERNEL_NODE_PARAMS(func=INCREMENT, kernelParams=self.arguments(*pair))

    def build(self):
        (_, graph), pairs = self.driver.cuGraphCreate(0), [self.pair() for _ in range(2)]
        self.graphs[graph] = {int(self.driver.cuGraphAddKernelNode(graph, None, 0, self.node(p))[1]): p for p in pairs}

    def any_node(self, owners):
        """Not a captured one."""
        nodes = [(owner, node) for owner, its_nodes in owners.items() for node in its_nodes if node > ADDRESS]
        return self.random.choice(nodes) if nodes else (None, None)

    def change_node(self):
        graph, node = self.any_node(self.graphs)
        if graph and self.random.random() < 0.4:
            self.driver.cuGraphKernelNodeSetParams(node, self.driver.cuGraphKernelNodeGetParams(node)[1])
        elif graph:
            self.graphs[graph][node] = self.pair()
            self.driver.cuGraphKernelNodeSetParams(node, self.node(self.graphs[graph][node]))

    def instantiate(self):
        if self.graphs:
            graph = self.random.choice(list(self.graphs))
            self.executables[self.driver.cuGraphInstantiate(graph, 0)[1]] = dict(self.graphs[graph])

    def change_executable(self):
        executable, node = self.any_node(self.executables)
        if executable:
            self.executables[executable][node] = self.pair()
            self.driver.cuGraphExecKernelNodeSetParams(executable, node, self.node(self.executables[executable][node]))

    def launch_graph(self):
        if self.executables:
            executable, stream = self.random.choice(list(self.executables)), self.random.choice(STREAMS)
            for target, source in self.executables[executable].values():
                self.use(stream, target, source)
                self.values[target] = (self.values[source] + 1) % 256
            self.driver.cuGraphLaunch(executable, stream)

    def destroy(self):
        if owners := [*self.graphs, *self.executables]:
            owner = self.random.choice(owners)
            if self.graphs.pop(owner, None):
                self.random.choice([self.driver.cuGraphDestroy, self.gpu.destroy])(owner)
            else:
                del self.executables[owner]
                self.driver.cuGraphExecDestroy(owner)


@pytest.mark.parametrize("uses_caches", [True, False])
@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDAGEN_TESTS_SEEDS", "6"))))
def test_the_bytes_are_the_models_and_nothing_is_left(seed, uses_caches, driver, core, gpu):
    core._use_caches(uses_caches)
    program = Program(seed, driver, gpu)
    program.run(400)
    assert program.misreadings == [] and goes_unaided(*program.storages)


def test_with_bare_addresses_the_same_programs_go_wrong(driver, gpu):
    program = Program(0, driver, gpu, give=lambda array: driver.CUdeviceptr(array.address))
    program.run(400)
    assert len(program.misreadings) > 5
