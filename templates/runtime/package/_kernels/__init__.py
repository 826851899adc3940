"""What is behind the module `kernels`. cudagen itself compiles with these files, for `--kernels`."""
