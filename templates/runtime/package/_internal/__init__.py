"""The private parts of `cuda-bindings` that cuda.core and numba-cuda import."""
