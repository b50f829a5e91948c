// The OpenGL types that CUDA's interop headers name, so that the build needs no graphics packages.
#pragma once

typedef unsigned int GLenum;
typedef unsigned int GLuint;
