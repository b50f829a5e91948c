"""What allocating, recording and Device() cost the host, beside C loops on the driver and cuda.core."""

import ctypes

import cuda.core

import cupola.core
from _timing import Loop, interleave, load_loops, python_loop, report

# The statement, its C loop and that loop's last argument, and the largest share of cuda.core's overhead to aim for.
CASES = [
    ("device.allocate(1024, stream=stream).close()", "allocate_in_c", 0, 0.25),
    ("stream.record()", "record_in_c", 1, 0.25),
    ("stream.record(event)", "record_in_c", 0, 0.5),
    ("Device()", "device_in_c", 0, 0.25),
]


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

    for statement, floor, argument, target in CASES:
        contenders = {"C (the floor)": native(floor, argument)}
        if floor == "allocate_in_c":
            contenders["Cupola, C++"] = native("allocate_in_cpp", 0)
        for name, (device, queue) in packages.items():
            contenders[name] = python_loop(
                statement, Device=type(device), device=device, stream=queue, event=queue.record()
            )
        medians = interleave(contenders, count=1000, rounds=100, settle=gpu.sync)
        report(f"`{statement}` on {gpu.name}", medians)
        ours, reference = (medians[name] - medians["C (the floor)"] for name in packages)
        print(f"\nCupola has {ours / reference:.2f} of cuda.core's overhead; the target is {target}.")


if __name__ == "__main__":
    main()
