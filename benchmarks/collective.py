"""A small all-reduce on one rank of the real NCCL, beside C and the other ways to call it from Python."""

import ctypes
import timeit
from pathlib import Path

from support.builds import built
from support.gpu import TOOLKIT
from support.isolation import run_isolated
from support.peer import installed
from turns import compiled, in_c, in_turns

BATCH = 200  # few enough that the driver's queue never fills
LENGTH = 256
C_LOOPS = f"""
typedef void *P;
void all_reduce(int f(P, P, long, int, int, P, P), P *v, int count) {{
    while (count--) f(v[0], v[1], {LENGTH}, 7, 0, v[2], v[3]);
}}
void exchange(int (**f)(), P *v, int count) {{
    while (count--) f[0](), f[1](v[0], {LENGTH}L, 7, 0, v[2], v[3]), f[2](v[1], {LENGTH}L, 7, 0, v[2], v[3]), f[3]();
}}
"""
C, OURS, CTYPES = "C", "cudagen, torch tensors", "ctypes, torch tensors"
NCCL4PY, DISTRIBUTED = "nccl4py, torch tensors", "`torch.distributed`, which works in place"
ALL_REDUCE = {
    OURS: "nccl.all_reduce(x, y, n, x.dtype, nccl.RedOp.Sum, comm, stream_of(x))",
    "cudagen, torch tensors and all else at hand": "nccl.all_reduce(x, y, n, Float32, Sum, comm, stream)",
    "cudagen, addresses": "nccl.all_reduce(at_x, at_y, n, Float32, Sum, comm, stream)",
    CTYPES: "by_ctypes(x.data_ptr(), y.data_ptr(), n, 7, 0, address, torch.cuda.current_stream().cuda_stream)",
    "ctypes, torch tensors and a stream at hand": "by_ctypes(x.data_ptr(), y.data_ptr(), n, 7, 0, address, 0)",
    "nccl4py's bindings, addresses": "bindings.all_reduce(at_x, at_y, n, 7, 0, their_comm, 0)",
    NCCL4PY: "theirs.allreduce(x, y, core.SUM, stream=0)",
    DISTRIBUTED: "dist.all_reduce(x)",
}
EXCHANGE = {
    OURS: "nccl.group_start(); nccl.send(x, n, x.dtype, 0, comm, stream); "
    "nccl.recv(y, n, y.dtype, 0, comm, stream); nccl.group_end()"
}


def time_calls(rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds by call and contender."""
    path = [built(TOOLKIT, ("driver", "nccl==2.32.7"), "ncclbind"), installed("nccl4py==0.7.0"), Path(__file__).parent]
    return run_isolated(_take_turns, rounds, path=path)


def _take_turns(rounds: int) -> dict[str, dict[str, float]]:
    import torch
    import torch.distributed as dist
    from nccl import core
    from nccl.bindings import nccl as bindings
    from ncclbind import nccl, stream_of

    x, y = torch.zeros(2, LENGTH, device="cuda")
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=x.device)
    comm, library = nccl.comm_init_rank(1, nccl.get_unique_id(), 0), ctypes.CDLL("libnccl.so.2")
    by_ctypes, pointer = library["ncclAllReduce"], ctypes.c_void_p
    by_ctypes.argtypes = [pointer, pointer, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, pointer, pointer]
    names = {"torch": torch, "dist": dist, "bindings": bindings, "core": core, "nccl": nccl, "stream_of": stream_of}
    names |= {"x": x, "y": y, "at_x": x.data_ptr(), "at_y": y.data_ptr(), "n": LENGTH, "stream": stream_of(x)}
    names |= {"Sum": nccl.RedOp.Sum, "Float32": nccl.DataType.Float32, "comm": comm, "address": int(comm)}
    names |= {"by_ctypes": by_ctypes, "theirs": core.Communicator(int(comm)), "their_comm": bindings.Comm(int(comm))}
    loops, values = compiled(C_LOOPS, "-std=gnu17"), (pointer * 4)(x.data_ptr(), y.data_ptr(), int(comm), 0)
    steps = (ctypes.cast(library[f"nccl{each}"], pointer) for each in ("GroupStart", "Send", "Recv", "GroupEnd"))
    cases = {
        "all-reduce": (loops.all_reduce, library.ncclAllReduce, ALL_REDUCE),
        "a group with a send and a receive": (loops.exchange, (pointer * 4)(*steps), EXCHANGE),
    }
    times = {}
    for title, (loop, function, statements) in cases.items():
        timers = {C: in_c(loop, function, values)}
        timers |= {name: timeit.Timer(each, globals=names).timeit for name, each in statements.items()}
        times[title] = in_turns(timers, rounds, BATCH, torch.cuda.synchronize)
    dist.destroy_process_group()
    return times
