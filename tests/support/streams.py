"""Streams, events and graphs for the fake driver. Queued work waits until a test runs it, as on a busy GPU."""

import itertools
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager

from support.values import ADDRESS

NOT_READY, HOST = 600, 1
LEGACY = 1


class Gpu:
    def __init__(self):
        self.queues = defaultdict(list)  # each has functions, and events
        self.arrived = []  # the bytes that each copy read, when it ran
        self.pinned = True  # what kind all host memory is of
        self.captured = {}  # each stream that is being captured, with its graph
        self.ids = defaultdict(itertools.count(100).__next__)
        self.context_id = next(CONTEXT_IDS)
        self.events, self.waits = set(), []
        self.references = defaultdict(Counter)  # for each graph or executable, its user objects
        self._destructors, self._made = {}, itertools.count(ADDRESS + (1 << 30), 0x100)

    def run(self, stream=None):
        """As when another package synchronises."""
        for key in list(self.queues) if stream is None else [stream or LEGACY]:
            for work in self.queues.pop(key, ()):
                if callable(work):
                    work()

    def destroy(self, owner):
        held = self.references.pop(int(owner), ())
        for each in held:
            self._release(each)

    def _release(self, user_object):
        if not any(owned[user_object] for owned in self.references.values()):
            self._destructors.pop(user_object)()

    def cuMemcpyHtoDAsync(self, device, host, size, stream):
        if stream not in self.captured:
            self.queues[stream or LEGACY].append(lambda: self.arrived.append(host.read(size)))

    def cuLaunchHostFunc(self, stream, function, data):
        self.queues[stream or LEGACY].append(lambda: function(data))

    def cuStreamSynchronize(self, stream):
        self.run(stream)

    def cuCtxSynchronize(self):
        self.run()

    def cuEventCreate(self, event, flags):
        event[0] = made = next(self._made)
        self.events.add(made)

    def cuEventDestroy(self, event):
        self.events.remove(event)

    def cuEventRecord(self, event, stream):
        assert stream not in self.captured
        self.queues[stream or LEGACY].append(int(event))

    def cuEventQuery(self, event):
        assert event in self.events
        return NOT_READY if any(event in queue for queue in self.queues.values()) else 0

    def cuEventSynchronize(self, event):
        self.run()

    def cuStreamWaitEvent(self, stream, event, flags):
        self.waits += [(int(stream), producer) for producer, queue in self.queues.items() if event in queue]

    def cuStreamGetId(self, stream, found):
        found[0] = self.ids[int(stream)]

    def cuCtxGetId(self, context, found):
        found[0] = self.context_id

    def cuStreamIsCapturing(self, stream, status):
        status[0] = stream in self.captured

    def cuStreamGetCaptureInfo(self, stream, status, identity, graph, *_):
        status[0] = stream in self.captured
        if graph and stream in self.captured:
            graph[0] = self.captured[stream]

    def cuPointerGetAttributes(self, count, attributes, answers, address):
        answers[0].cast("int")[0] = HOST if self.pinned else 0

    def cuUserObjectCreate(self, made, data, destructor, *_):
        made[0] = handle = next(self._made)
        self._destructors[handle] = lambda: destructor(data)

    def cuGraphRetainUserObject(self, graph, user_object, count, flags):
        self.references[int(graph)][int(user_object)] += count

    def cuGraphReleaseUserObject(self, graph, user_object, count):
        assert self.references[graph][user_object] >= count
        self.references[graph] -= Counter({int(user_object): count})
        self._release(user_object)

    def cuGraphInstantiateWithFlags(self, executable, graph, flags):
        executable[0] = made = next(self._made)
        self.references[made] = self.references[graph].copy()


CONTEXT_IDS = itertools.count(2)


@contextmanager
def simulated(fake):
    """Each has a context of its own, at the address of the last."""
    gpu = Gpu()
    with ExitStack() as stack:
        for name in (name for name in vars(Gpu) if name.startswith("cu")):
            stack.enter_context(fake.on(name, getattr(gpu, name)))
        yield gpu
