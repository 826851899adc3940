/* The EGL types that CUDA's interop headers mention. */
#pragma once
#include <stdint.h>
typedef int32_t EGLint;
