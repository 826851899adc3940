/* The OpenGL types that CUDA's interop headers mention. */
#pragma once
#define GL_VERSION 0x1F02 /* on Arm, cuda_gl_interop.h tests it */
typedef unsigned int GLenum;
typedef unsigned int GLuint;
