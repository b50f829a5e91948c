// The VDPAU types that CUDA's interop headers name, so that the build needs no video packages.
#pragma once

typedef unsigned int VdpDevice;
typedef unsigned int VdpOutputSurface;
typedef unsigned int VdpVideoSurface;
typedef int VdpGetProcAddress(VdpDevice device, unsigned int function, void** address);
