"""PTX from a toolkit that is a minor release ahead of the driver."""

import pytest

from compiler_samples import IR
from cupola.core import Device, ObjectCode, Program
from harness import run_python


@pytest.mark.fake
def test_it_is_assembled_before_the_driver_sees_it():
    code = f"""
        from cupola.core import CUDAError, Device, ObjectCode, Program
        Device().set_current()
        ptx = Program({IR!r}, "nvvm", {{"use_libdevice": True}}).compile()
        print(b".version 9.5" in ptx.code, ptx.get_kernel("fill").num_arguments)
        try:
            ObjectCode.from_ptx(ptx.code.replace(b".version 9.5", b".version 9.9")).get_kernel("fill")
        except CUDAError as error:
            print("newer than the driver" in str(error))
    """
    assert run_python(code=code, env={"FAKE_CUDA_VERSION": 13000}).stdout.split() == ["True", "3", "True"]


def test_the_newest_ptx_that_the_toolkit_knows_loads():
    Device().set_current()
    ptx = Program(IR, "nvvm", {"use_libdevice": True}).compile().code
    assert ObjectCode.from_ptx(ptx).get_kernel("fill").attributes.binary_version == int(Device().arch)
