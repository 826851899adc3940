"""Triton reads a kernel's source from its module."""

import triton


@triton.jit
def empty(a, b, c, n):
    pass
