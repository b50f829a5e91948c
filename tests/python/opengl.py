"""An OpenGL context with no window, through EGL and ctypes."""

import contextlib
import ctypes
from ctypes import byref, c_int, c_uint, c_void_p

ARRAY_BUFFER, TEXTURE_2D, RGBA, RGBA8, UNSIGNED_BYTE, DYNAMIC_DRAW = 0x8892, 0xDE1, 0x1908, 0x8058, 0x1401, 0x88E8
_PLATFORM_DEVICE, _OPENGL_API = 0x313F, 0x30A2


class OpenGL:
    """Its attributes are EGL's and OpenGL's functions. Pass pointers and 64-bit numbers as ctypes values."""

    def __init__(self):
        self._find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self._find.restype = c_void_p

    def __getattr__(self, name):
        returns_handle = name in ("eglGetPlatformDisplayEXT", "eglCreateContext")
        return ctypes.CFUNCTYPE(c_void_p if returns_handle else c_uint)(self._find(name.encode()))

    def new(self, kind, target):
        name = c_uint()
        getattr(self, f"glGen{kind}s")(1, byref(name))
        getattr(self, f"glBind{kind}")(target, name)
        return name.value


@contextlib.contextmanager
def headless():
    """Makes a context current on the first GPU. Raises OSError where the machine cannot."""
    gl, device, count = OpenGL(), c_void_p(), c_int()
    if not gl._find(b"eglQueryDevicesEXT") or not gl.eglQueryDevicesEXT(1, byref(device), byref(count)) or not count:
        raise OSError("EGL finds no device")
    display = c_void_p(gl.eglGetPlatformDisplayEXT(_PLATFORM_DEVICE, device, None))
    if not gl.eglInitialize(display, None, None) or not gl.eglBindAPI(_OPENGL_API):
        raise OSError("EGL does not start")
    context = c_void_p(gl.eglCreateContext(display, None, None, None))
    if not context or not gl.eglMakeCurrent(display, None, None, context):
        raise OSError("EGL makes no context")
    try:
        yield gl
    finally:
        gl.eglMakeCurrent(display, None, None, None)
        gl.eglDestroyContext(display, context)
