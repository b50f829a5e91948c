"""Scripts and inspects the fake driver. tests/fake_driver/control.hpp describes each function."""

import ctypes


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

    def ledger(self):
        return self.text("fake_ledger")

    def calls(self):
        return self.text("fake_calls").splitlines()
