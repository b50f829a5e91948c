// The EGL types that CUDA's interop headers name, so that the build needs no graphics packages.
#pragma once

typedef int EGLint;
