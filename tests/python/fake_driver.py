"""Scripts and inspects the test driver. tests/test_driver/control.hpp describes each function."""

import ctypes


class Launch(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("cluster", ctypes.c_uint * 3),
        ("shared_memory", ctypes.c_uint),
        ("cooperative", ctypes.c_int),
        ("programmatic", ctypes.c_int),
        ("priority", ctypes.c_int),
        ("cluster_policy", ctypes.c_int),
        ("device", ctypes.c_int),
        ("stream", ctypes.c_size_t),
        ("address", ctypes.c_size_t),
        ("size", ctypes.c_size_t),
        ("attributes", ctypes.c_size_t),
        ("attribute_count", ctypes.c_size_t),
    )

    @property
    def parameters(self):
        return ctypes.string_at(self.address, self.size)


class FakeDriver:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))

    def text(self, function):
        """The result of a control function that returns a string."""
        call = getattr(self.library, function)
        call.restype = ctypes.c_char_p
        return call().decode()

    def reset(self):
        self.library.fake_reset()

    def fail(self, function, status, skip=0):
        self.library.fake_fail(function.encode(), status, skip)

    def set_attribute(self, device, attribute, value):
        self.library.fake_set_attribute(device, attribute, value)

    def last_launch(self):
        self.library.fake_last_launch.restype = ctypes.POINTER(Launch)
        return self.library.fake_last_launch().contents

    def ledger(self):
        return self.text("fake_ledger")

    def calls(self):
        return self.text("fake_calls").splitlines()
