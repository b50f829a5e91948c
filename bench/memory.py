"""What allocating, recording and Device() cost the host, beside C loops on the driver and cuda.core."""

import ctypes

import cuda.core

import cupola.core
from _table import Table, level_with
from _timing import Loop, interleave, load_loops, python_loop

# The statement, its C loop, and that loop's last argument.
CASES = {
    "Allocate and free": ("device.allocate(1024, stream=stream).close()", "allocate_in_c", 0),
    "Record a new event": ("stream.record()", "record_in_c", 1),
    "Record an event again": ("stream.record(event)", "record_in_c", 0),
    "`Device()`": ("Device()", "device_in_c", 0),
}


def main() -> None:
    gpu = cupola.core.Device(0)
    gpu.set_current()
    stream = gpu.create_stream()
    loops, handle = load_loops("memory"), ctypes.c_void_p(stream.__cuda_stream__()[1])
    theirs = cuda.core.Device(0)
    theirs.set_current()
    packages = {"Cupola": (gpu, stream), "cuda.core": (theirs, theirs.create_stream(stream))}

    def native(name: str, argument: int) -> Loop:
        assert loops[name](handle, 1, argument) == 0
        function = loops[name]
        return lambda count: function(handle, count, argument)

    with Table(gpu.name) as table:
        for case, (statement, floor, argument) in CASES.items():
            contenders = {"C": native(floor, argument)}
            if floor == "allocate_in_c":
                contenders["Cupola, C++"] = native("allocate_in_cpp", 0)
            for name, (device, queue) in packages.items():
                names = {"Device": type(device), "device": device, "stream": queue, "event": queue.record()}
                contenders[name] = python_loop(statement, **names)
            medians = interleave(contenders, count=1000, rounds=100, settle=gpu.sync)
            table.add(case, medians, level_with(medians, "cuda.core"))


if __name__ == "__main__":
    main()
