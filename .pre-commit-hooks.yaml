- id: cudagen-check
  name: cudagen check
  description: Find the uses of CUDA's bindings that would fail with a toolkit.
  entry: cudagen check
  language: python
  files: \.(py|pyi|pyx|pxd|pxi|ipynb)$
  require_serial: true
