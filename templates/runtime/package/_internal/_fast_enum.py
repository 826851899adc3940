"""Others derive their own enums from the base of ours, and test for it."""

from .._enums import CudaEnum, CudaEnumType

FastEnum, FastEnumMetaclass = CudaEnum, CudaEnumType
