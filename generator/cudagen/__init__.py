"""Turns NVIDIA's CUDA headers into compiled Python bindings."""
