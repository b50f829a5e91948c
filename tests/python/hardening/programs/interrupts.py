"""Programs that get Ctrl-C in a call that would take far longer than the test."""

import ctypes
import signal
import time

from scene import ARCH, SOURCE, Scene, main, scratch

from cupola import io
from cupola.core import Linker, Program

# Far more than "promptly" needs, and far less than any of the calls.
PATIENCE = 5
LIBC = ctypes.CDLL("librt.so.1")
SA_RESTART = 0x10000000
MANY_KERNELS = """
template <int n> __global__ void churn(double* x) {
  #pragma unroll
  for (int i = 0; i < 200; ++i) x[i] = sin(x[i + n]) * pow(x[i], n);
}
""" + "".join(f"template __global__ void churn<{n}>(double*);" for n in range(300))


def press_ctrl_c():
    # By the kernel's timer. A thread's signal could fall just as the GIL is released for a wait, which Python misses.
    timer, event = ctypes.c_void_p(), (ctypes.c_int * 16)(0, 0, signal.SIGINT)
    assert LIBC.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    LIBC.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 50_000_000), None)


def interrupt(name, action):
    press_ctrl_c()
    start = time.monotonic()
    try:
        action()
        time.sleep(0)
    except KeyboardInterrupt:
        assert time.monotonic() - start < PATIENCE, f"{name} went on"
    else:
        raise AssertionError(f"{name} ended by itself")


def waits():
    scene = Scene()
    file, target, data = io.File(scratch(4096), "r+"), scene.buffer(), bytearray(4)
    file.read_into_async(target, 0).result()
    file.read_into(target, 0, stream=scene.stream)
    file.sync()
    graph = scene.graph()
    scene.stall(30_000)
    graph.launch(scene.stream)
    event = scene.stream.record()
    actions = {
        "Stream.sync": scene.stream.sync,
        "Event.sync": event.sync,
        "Device.sync": scene.gpu.sync,
        "a copy to the host": lambda: scene.total.copy_to(data, stream=scene.stream),
        "a read that follows the stream": lambda: file.read_into(target, 0),
        "a write that follows the stream": lambda: file.write(target, 0),
        "a future": lambda: file.read_into_async(target, 0).result(),
        "File.sync": lambda: (file.read_into(target, 0, stream=scene.stream), file.sync()),
    }
    for name, action in actions.items():
        interrupt(name, action)
        assert not event.is_done
    scene.resume()
    for action in actions.values():
        action()
    assert event.is_done


def transfers():
    scene = Scene()
    file, target = io.File(scratch(1 << 26), "r+", direct=False), scene.buffer(1 << 26)
    for memory in target, bytearray(1 << 26):
        interrupt("a read", lambda ranges=[(memory, 0)] * 2000: file.read_batch(ranges))
        interrupt("a write", lambda ranges=[(memory, 0)] * 2000: file.write_batch(ranges))
        assert file.read_into(memory, 0) == 1 << 26
    file.close()


def compiles():
    small, large = (Program(source, "c++", {**ARCH, "no_cache": True}) for source in (SOURCE, MANY_KERNELS))
    expected = small.compile().code
    interrupt("a compile", large.compile)
    interrupt("a fatbin", lambda: large.compile_fatbin(["sm_80", "sm_90"]))
    assert small.compile().code == expected


def the_first_compile():
    def handlers():
        actions = [ctypes.create_string_buffer(152) for _ in range(2)]
        for number, action in zip([signal.SIGINT, signal.SIGTERM], actions, strict=True):
            LIBC.sigaction(number, None, action)
        return [(action[:8], int.from_bytes(action[136:140], "little") & SA_RESTART) for action in actions]

    before = handlers()
    Program(SOURCE, "c++", {**ARCH, "no_cache": True}).compile()
    assert handlers() == before


def long_ptx(count):
    body = "ld.global.f64 %d, [%p]; div.rn.f64 %d, %d, %e; sqrt.rn.f64 %e, %d; st.volatile.global.f64 [%p], %e;" * count
    return (
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry churn(.param .u64 x)"
        f"{{ .reg .f64 %d, %e; .reg .u64 %p; ld.param.u64 %p, [x]; ld.global.f64 %e, [%p]; {body} ret; }}"
    )


def links():
    from cupola.core import ObjectCode

    options = {**ARCH, "no_cache": True}
    Linker(Program(SOURCE, "c++", ARCH).compile("ptx"), options=options).link()
    interrupt("a link of PTX", lambda: Linker(ObjectCode.from_ptx(long_ptx(100).encode()), options=options).link())
    few = MANY_KERNELS[: MANY_KERNELS.index("template __global__ void churn<1>")].replace("200", "30")
    linker = Linker(Program(few, "c++", ARCH).compile("ltoir"), options=options)
    interrupt("a link with LTO", linker.link)
    assert b"churn" in linker.link().code


def unhandled():
    press_ctrl_c()
    Program(long_ptx(30_000), "ptx", ARCH).compile()


def a_handler_that_returns():
    calls = []
    signal.signal(signal.SIGINT, lambda *_: (calls.append(scene.stream.is_done), scene.resume()))
    scene = Scene()
    scene.stall(30_000)
    press_ctrl_c()
    scene.stream.sync()
    assert calls == [False]


main(globals())
