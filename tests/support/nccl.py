"""NCCL on the simulated GPU: one rank of several, whose work is queued as late as the real library's."""

import ctypes
from contextlib import ExitStack, contextmanager
from functools import cache

from support.builds import built, imported
from support.fake import load_fake
from support.values import ADDRESS

REFERENCE = "nccl==2.32.7"
COMM, IN_PROGRESS = ADDRESS + 0x7000, 7


@cache
def module():
    load_fake(), load_fake("13.1", REFERENCE)
    return imported("nccl", built("13.1", (REFERENCE,), "with_nccl"), "with_nccl")


class Nccl:
    def __init__(self, gpu):
        self.gpu, self.rank, self.ranks, self.device = gpu, 1, 4, 0
        self.is_blocking, self.depth, self.waiting, self.made = True, 0, [], COMM

    def progress(self):
        """As NCCL's own thread would."""
        while self.waiting:
            self.waiting.pop(0)()

    def _later(self, action):
        self.waiting.append(action)
        return 0 if self.depth else self._flush()

    def _flush(self):
        return self.progress() if self.is_blocking else IN_PROGRESS

    def ncclGroupStart(self):
        self.depth += 1

    def ncclGroupEnd(self):
        self.depth -= 1
        return 0 if self.depth else self._flush()

    def ncclCommCount(self, comm, count):
        count[0] = self.ranks

    def ncclCommUserRank(self, comm, rank):
        rank[0] = self.rank

    def ncclCommCuDevice(self, comm, device):
        device[0] = self.device

    def ncclCommGetAsyncError(self, comm, state):
        state[0] = IN_PROGRESS if self.waiting and not self.depth else 0

    def ncclAllReduce(self, source, target, count, datatype, op, comm, stream):
        """It copies bytes."""
        addresses, stream = (int(target), int(source)), int(stream)
        return self._later(lambda: self.gpu._submit(stream, lambda: ctypes.memmove(*addresses, count)))

    def _make(self, place):
        self.made += 0x100
        address, made = int(place), self.made
        return self._later(lambda: setattr(ctypes.c_void_p.from_address(address), "value", made))

    def ncclCommSplit(self, comm, colour, key, made, config):
        return self._make(made)

    def ncclCommWindowRegister(self, comm, buffer, size, made, flags):
        return self._make(made)

    def ncclCommRegister(self, comm, buffer, size, made):
        made[0] = int(buffer) + 1  # the same for the same buffer

    def ncclRedOpCreatePreMulSum(self, made, *_):
        made[0] = 1234


@contextmanager
def simulated_nccl(gpu):
    library, fake = Nccl(gpu), load_fake("13.1", REFERENCE)
    with ExitStack() as stack:
        for name in (name for name in vars(Nccl) if name.startswith("nccl")):
            stack.enter_context(fake.on(name, getattr(library, name)))
        yield library
