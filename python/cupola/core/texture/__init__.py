"""Arrays of texels, and the textures and surfaces through which kernels read and write them."""

from cupola._core import MipmappedArray, OpaqueArray, ResourceDescriptor, SurfaceObject, TextureObject
from cupola.core.texture._options import MipmappedArrayOptions, OpaqueArrayOptions, TextureObjectOptions

__all__ = [
    "MipmappedArray",
    "MipmappedArrayOptions",
    "OpaqueArray",
    "OpaqueArrayOptions",
    "ResourceDescriptor",
    "SurfaceObject",
    "TextureObject",
    "TextureObjectOptions",
]
