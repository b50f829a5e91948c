#pragma once

#include "api/driver.hpp"

// cudaGLTypedefs.h would need OpenGL's own headers, for two names of `unsigned`.
using PFN_cuGraphicsGLRegisterBuffer_v3000 = CUresult (*)(CUgraphicsResource*, unsigned, unsigned);
using PFN_cuGraphicsGLRegisterImage_v3000 = CUresult (*)(CUgraphicsResource*, unsigned, unsigned, unsigned);

namespace cupola::api {

// Arrays, textures and surfaces
CUPOLA_DRIVER_FUNCTION(cuArray3DCreate, 3020);
CUPOLA_DRIVER_FUNCTION(cuArray3DGetDescriptor, 3020);
CUPOLA_DRIVER_FUNCTION(cuArrayDestroy, 2000);
CUPOLA_DRIVER_FUNCTION(cuMipmappedArrayCreate, 5000);
CUPOLA_DRIVER_FUNCTION(cuMipmappedArrayGetLevel, 5000);
CUPOLA_DRIVER_FUNCTION(cuMipmappedArrayDestroy, 5000);
CUPOLA_DRIVER_FUNCTION(cuMemcpy3DAsync, 3020);
CUPOLA_DRIVER_FUNCTION(cuTexObjectCreate, 5000);
CUPOLA_DRIVER_FUNCTION(cuTexObjectDestroy, 5000);
CUPOLA_DRIVER_FUNCTION(cuSurfObjectCreate, 5000);
CUPOLA_DRIVER_FUNCTION(cuSurfObjectDestroy, 5000);

// Tensor maps
CUPOLA_DRIVER_FUNCTION(cuTensorMapEncodeTiled, 12000);
CUPOLA_DRIVER_FUNCTION(cuTensorMapEncodeIm2col, 12000);
CUPOLA_DRIVER_FUNCTION(cuTensorMapEncodeIm2colWide, 12080);
CUPOLA_DRIVER_FUNCTION(cuTensorMapReplaceAddress, 12000);

// OpenGL
CUPOLA_DRIVER_FUNCTION(cuGraphicsGLRegisterBuffer, 3000);
CUPOLA_DRIVER_FUNCTION(cuGraphicsGLRegisterImage, 3000);
CUPOLA_DRIVER_FUNCTION(cuGraphicsUnregisterResource, 3000);
CUPOLA_DRIVER_FUNCTION(cuGraphicsMapResources, 3000);
CUPOLA_DRIVER_FUNCTION(cuGraphicsUnmapResources, 3000);
CUPOLA_DRIVER_FUNCTION(cuGraphicsResourceGetMappedPointer, 3020);
CUPOLA_DRIVER_FUNCTION(cuGraphicsSubResourceGetMappedArray, 3000);

}  // namespace cupola::api
