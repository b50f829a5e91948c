import re

import pytest

from cupola.core import Device, LaunchConfig, Program, system

MISTAKES = {
    "Device().allocate(4)": "Device.allocate() needs keyword-only argument stream",
    "Device().allocate(4, stream)": "takes at most 1 positional argument, got 2; give stream by keyword",
    "Device().allocate(stream=stream)": "Device.allocate() is missing the required argument 'size'",
    "Device().allocate(4, size=4, stream=stream)": "got multiple values for argument 'size'",
    "stream.record(evnt=None)": "Stream.record() got an unexpected keyword argument 'evnt'; it has event, options",
    "stream.sync(1)": "Stream.sync() takes at most 0 positional arguments, got 1",
    "LaunchConfig(gird=1)": "LaunchConfig() got an unexpected keyword argument 'gird'; it has grid, cluster, block",
    "Program()": "Program() is missing the required argument 'code'",
    "system.Device(0)": "Device() takes at most 0 positional arguments, got 1; give index, uuid, pci_bus_id by keyword",
    "type(stream).sync(3)": "incompatible function arguments",
}


@pytest.mark.parametrize("call", MISTAKES)
def test_a_call_that_fits_no_signature_is_told_why(call):
    names = {"Device": Device, "LaunchConfig": LaunchConfig, "Program": Program, "system": system}
    with pytest.raises(TypeError, match=re.escape(MISTAKES[call])):
        eval(call, names | {"stream": Device().create_stream()})
