"""Streams, events, contexts and graphs for the fake driver, ordered as CUDA's manual says and no more than that.

Queued work runs only when something waits for it, as on a busy GPU. Device memory is the host's.
"""

import ctypes
import gc
import itertools
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np
from support.values import ADDRESS

INVALID_CONTEXT, NOT_READY, CONTEXT_IS_DESTROYED, CAPTURE_IMPLICIT = 201, 600, 709, 906
HOST, CAPABILITY_MAJOR, PAGEABLE_MEMORY_ACCESS = 1, 75, 88
LEGACY, PER_THREAD = 1, 2
PRIMARY = 0x55D0C0DE0000  # as the fake has it
INCREMENT = ADDRESS + 0xF00  # the kernel (char *target, const char *source, size_t size), which adds 1 to each byte
CONTEXT_IDS, STREAM_IDS = itertools.count(2), itertools.count(10**6)


@dataclass(eq=False)
class Work:
    action: object
    after: list
    is_done: bool = False


@dataclass
class Graph:
    nodes: dict = field(default_factory=dict)  # each has the kernel's arguments, or a function
    user_objects: Counter = field(default_factory=Counter)

    def copy(self):
        return Graph(dict(self.nodes), self.user_objects.copy())


def increment(target, source, size):
    ctypes.memmove(target, bytes((byte + 1) % 256 for byte in ctypes.string_at(source, size)), size)


class Gpu:
    """A stream is non-blocking and of the primary context, unless a test says otherwise."""

    def __init__(self):
        self.last = {}  # each stream's newest work; a default stream is (its number, its context)
        self.blocking, self.green, self.context_of_stream = set(), {}, {}
        self.context_ids = defaultdict(CONTEXT_IDS.__next__)  # None once it is destroyed
        self.context_of_memory = PRIMARY
        self.pinned = True  # what kind all host memory is of
        self.reads_pageable = False  # as Grace Hopper does
        self.moves_bytes = False  # else device addresses may be made up
        self.arrived = []  # the bytes that each copy from the host read, when it ran
        self.events, self.waits, self.queries, self.synchronisations = {}, [], 0, 0
        self.captured = {}  # each stream that is being captured, with its graph
        self.graphs = defaultdict(Graph)  # executables and their launches too
        self.tells_graphs = False  # as only drivers from CUDA 13.1 on do
        self._stream_ids = defaultdict(STREAM_IDS.__next__)
        self._thread, self._destructors, self._kept = threading.local(), {}, []
        self._first = ADDRESS + (
            next(CONTEXT_IDS) << 30
        )  # the bindings' thread may still be asking about earlier events
        self._made = itertools.count(self._first, 0x100)

    @property
    def contexts(self):
        """The thread's stack."""
        return vars(self._thread).setdefault("contexts", [PRIMARY])

    @contextmanager
    def with_no_context(self):
        """As on a new thread. Work goes to the primary context, as the runtime's does, but other calls may fail."""
        self.contexts.append(0)
        try:
            yield
        finally:
            assert self.contexts.pop() == 0

    def _lacks_context(self, stream):
        return (stream or 0) <= PER_THREAD and not self.contexts[-1]

    def allocate(self, size):
        """It lasts as long as the GPU, since queued work may outlive an array's library."""
        self._kept.append(np.zeros(size, "u1"))
        return self._kept[-1]

    def key(self, stream):
        return (int(stream or LEGACY), self.contexts[-1] or PRIMARY) if (stream or 0) <= PER_THREAD else int(stream)

    def queue(self, stream, action=None, after=()):
        key = self.key(stream)
        context, earlier = self._context(key), [self.last.get(key), *after]
        if key == (LEGACY, context):
            earlier += [work for other, work in self.last.items() if self._blocks(other, context)]
        elif self._blocks(key, context):
            earlier.append(self.last.get((LEGACY, context)))
        self.last[key] = Work(action, [work for work in earlier if work and not work.is_done])
        return self.last[key]

    def order(self, stream, producer):
        """As another package would, with an event of its own."""
        self.queue(stream, after=[self.queue(producer)])

    def run(self, *streams):
        """As when another package synchronises: these streams, or all."""
        self._finish([self.queue(stream) for stream in streams] or list(self.last.values()))

    def destroy(self, graph):
        for each in self.graphs.pop(int(graph), Graph()).user_objects:
            self._release(each)

    def _finish(self, waiting):
        while waiting:
            work = waiting[-1]
            if work.after:
                waiting.append(work.after.pop())
                continue
            waiting.pop()
            if work.action and not work.is_done:
                work.action()
            work.action, work.is_done = None, True

    def _context(self, key):
        return key[1] if isinstance(key, tuple) else self.context_of_stream.get(key, PRIMARY)

    def _blocks(self, key, context):
        return (key in self.blocking or key == (PER_THREAD, context)) and self._context(key) == context

    def _release(self, user_object):
        if not any(graph.user_objects[user_object] for graph in self.graphs.values()):
            self._destructors.pop(user_object)()

    def _submit(self, stream, action):
        if stream in self.captured:
            self.graphs[self.captured[stream]].nodes[next(self._made)] = action
        else:
            self.queue(stream, action if callable(action) else lambda: increment(*action))

    def cuMemcpyHtoDAsync(self, device, host, size, stream):
        self._submit(stream, lambda: self.arrived.append(host.read(size)))

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        self._submit(stream, lambda: self.moves_bytes and ctypes.memmove(target, source, size))

    def cuMemcpyDtoD(self, target, source, size):
        self.cuMemcpyDtoDAsync(target, source, size, LEGACY)

    def cuMemcpyDtoH(self, target, source, size):
        self.cuMemcpyDtoD(int(target), source, size), self.run(LEGACY)

    def cuMemsetD8Async(self, target, value, size, stream):
        self._submit(stream, lambda: self.moves_bytes and ctypes.memset(target, value, size))

    def cuLaunchKernel(self, function, *rest):
        self._submit(rest[7], self._arguments(rest[8]) if function == INCREMENT else int)

    def _arguments(self, pointers):
        return tuple(ctypes.c_uint64.from_address(pointer).value for pointer in pointers[:3])

    def cuLaunchHostFunc(self, stream, function, data):
        self._submit(stream, lambda: function(data))

    def cuStreamSynchronize(self, stream):
        self.synchronisations += 1
        self.run(stream)

    def cuCtxSynchronize(self):
        self.run()

    def cuEventCreate(self, event, flags):
        if not self.contexts[-1]:
            return INVALID_CONTEXT
        event[0] = made = next(self._made)
        self.events[made] = None

    def cuEventDestroy(self, event):
        if event >= self._first:
            del self.events[event]

    def cuEventRecord(self, event, stream):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        assert stream not in self.captured and event in self.events
        self.events[int(event)] = self.key(stream), self.queue(stream)

    def cuEventQuery(self, event):
        self.queries += 1
        return 0 if event < self._first or self.events[event][1].is_done else NOT_READY

    def cuEventSynchronize(self, event):
        self._finish([self.events[event][1]])

    def cuStreamWaitEvent(self, stream, event, flags):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        assert stream not in self.captured
        producer, work = self.events[event]
        self.waits.append((self.key(stream), producer))
        self.queue(stream, after=[work])

    def cuStreamGetId(self, stream, found):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        assert stream not in self.captured, "the capture is spoilt"
        found[0] = self._stream_ids[self.key(stream), self.context_ids[self._context(self.key(stream))]]

    def cuStreamGetFlags(self, stream, flags):
        assert stream not in self.captured, "the capture is spoilt"
        flags[0] = stream not in self.blocking

    def cuStreamGetCtx(self, stream, context, green=None):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        if green is None and stream in self.green:
            return 801  # as a driver for CUDA 12 does
        context[0] = self._context(self.key(stream))
        if green:
            green[0] = self.green.get(stream, 0)

    cuStreamGetCtx_v2 = cuStreamGetCtx

    def cuCtxGetId(self, context, found):
        if self.context_ids[int(context)] is None:
            return CONTEXT_IS_DESTROYED
        found[0] = self.context_ids[int(context)]

    def cuCtxGetCurrent(self, context):
        context[0] = self.contexts[-1]

    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = PRIMARY

    def cuDeviceGetAttribute(self, value, attribute, device):
        value[0] = {PAGEABLE_MEMORY_ACCESS: self.reads_pageable, CAPABILITY_MAJOR: 9}.get(attribute, 0)

    def cuTensorMapEncodeTiled(self, made, data_type, rank, address, *_):
        """INCREMENT takes a map in place of either pointer."""
        made.write(int(address).to_bytes(8, "little"))

    def cuTensorMapReplaceAddress(self, made, address):
        self.cuTensorMapEncodeTiled(made, 0, 0, address)

    def cuCtxPushCurrent(self, context):
        self.contexts.append(int(context))

    def cuCtxPopCurrent(self, context):
        context[0] = self.contexts.pop()

    def cuPointerGetAttributes(self, count, attributes, answers, address):
        if attributes[0] == 1:
            answers[0].cast("CUdeviceptr")[0] = self.context_of_memory
        else:
            answers[0].cast("int")[0] = HOST if self.pinned else 0

    def cuStreamBeginCapture(self, stream, mode):
        self.captured[int(stream)] = next(self._made)

    def cuStreamEndCapture(self, stream, graph):
        graph[0] = self.captured.pop(stream)

    def cuStreamIsCapturing(self, stream, status):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        status[0] = stream in self.captured

    def cuStreamGetCaptureInfo(self, stream, status, identity, graph, *_):
        if self._lacks_context(stream):
            return INVALID_CONTEXT
        if stream == LEGACY and self.blocking & self.captured.keys():
            return CAPTURE_IMPLICIT
        status[0] = stream in self.captured
        for output in filter(None, (identity, graph) if stream in self.captured else ()):
            output[0] = self.captured[stream]

    def cuUserObjectCreate(self, made, data, destructor, *_):
        made[0] = handle = next(self._made)
        self._destructors[handle] = lambda: destructor(data)

    def cuGraphRetainUserObject(self, graph, user_object, count, flags):
        self.graphs[int(graph)].user_objects[int(user_object)] += count

    def cuGraphReleaseUserObject(self, graph, user_object, count):
        assert self.graphs[graph].user_objects[user_object] >= count
        self.graphs[graph].user_objects -= Counter({int(user_object): count})
        self._release(user_object)

    def cuGraphCreate(self, graph, flags):
        graph[0] = next(self._made)

    def cuGraphClone(self, copy, graph):
        copy[0] = made = next(self._made)
        self.graphs[made] = self.graphs[int(graph)].copy()

    def cuGraphInstantiateWithFlags(self, executable, graph, flags):
        self.cuGraphClone(executable, graph)

    cuGraphInstantiate = cuGraphInstantiateWithFlags

    def cuGraphAddKernelNode(self, node, graph, dependencies, count, parameters):
        node[0] = made = next(self._made)
        self.cuGraphExecKernelNodeSetParams(graph, made, parameters)

    def cuGraphExecKernelNodeSetParams(self, executable, node, parameters):
        self.graphs[int(executable)].nodes[int(node)] = self._arguments(parameters[0].kernelParams)

    def _graph_with(self, node):
        return next(handle for handle, graph in self.graphs.items() if node in graph.nodes)

    def cuGraphKernelNodeSetParams(self, node, parameters):
        self.cuGraphExecKernelNodeSetParams(self._graph_with(node), node, parameters)

    def cuGraphKernelNodeGetParams(self, node, parameters):
        values = (ctypes.c_uint64 * 3)(*self.graphs[self._graph_with(node)].nodes[node])
        pointers = (ctypes.c_void_p * 3)(*(ctypes.addressof(values) + 8 * index for index in range(3)))
        self._kept += [values, pointers]
        parameters[0].func, parameters[0].kernelParams = INCREMENT, ctypes.addressof(pointers)

    def cuGraphNodeGetContainingGraph(self, node, graph):
        graph[0] = self._graph_with(node) if self.tells_graphs else 0

    def cuGraphLaunch(self, executable, stream):
        launch = next(self._made)
        self.graphs[launch] = self.graphs[int(executable)].copy()
        for action in self.graphs[launch].nodes.values():
            self._submit(stream, action)
        self.queue(stream, lambda: self.destroy(launch))

    def cuGraphDestroy(self, graph):
        self.destroy(graph)

    cuGraphExecDestroy = cuGraphDestroy


@contextmanager
def simulated(fake):
    """Each has a primary context of its own, at the address of the last."""
    gpu, names = Gpu(), {function.name for function in fake.api.functions}
    with ExitStack() as stack:
        for name in names.intersection(vars(Gpu)):
            stack.enter_context(fake.on(name, getattr(gpu, name)))
        fake.is_simulating = True
        try:
            yield gpu
        finally:
            fake.is_simulating = False


def is_gone(*references):
    ctypes.pythonapi.Py_MakePendingCalls()
    gc.collect()
    return all(reference() is None for reference in references)


def goes_unaided(*references):
    """With no call of the bindings. The limit is for a busy test machine; tests/gpu holds it to 100 ms."""
    return any(is_gone(*references) or time.sleep(0.01) for _ in range(500))
