"""Programs that fork. A child prints what went wrong to stderr, and ends as a program does, not by os._exit."""

import gc
import os
import signal
import sys
import threading
import time
import warnings

from scene import ARCH, SOURCE, Scene, fake, keep_doing, main, scratch
from workload import attempt, closing, succeed, uses

import cupola
from cupola import io, pathfinder
from cupola.core import Device, Linker, Program

warnings.filterwarnings("ignore", "This process .* is multi-threaded")


def in_child(action):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        action()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0


def refused(action):
    failure = attempt({"it": action}).get("it", "no error")
    assert "start children with spawn" in failure, failure


def before_cuda_starts():
    def work():
        scene = Scene()
        succeed(uses(scene))
        scene.gpu.sync()

    Linker(Program(SOURCE, "c++", {**ARCH, "no_cache": True}).compile("ltoir"), options=ARCH).link()
    io.File(scratch(1 << 24)).read_into_async(bytearray(1 << 24)).result()
    in_child(work)
    work()


def while_cuda_starts():
    fake.library.fake_delay(b"cuInit", 500)
    starter = threading.Thread(target=Device)
    starter.start()
    time.sleep(0.2)
    in_child(lambda: refused(Device))
    starter.join()


def after_cuda_starts():
    def child():
        failures = attempt({**actions, **scene.recipes})
        assert {"launch", "allocate", "stream sync", "launch a graph", "read", "Stream"} <= set(failures)
        unclear = {name: text for name, text in failures.items() if "with spawn" not in text}
        assert not unclear, unclear
        succeed(closing(objects))
        for group in actions, objects, vars(scene):
            group.clear()
        gc.collect()
        assert Program(SOURCE, "c++", {**ARCH, "no_cache": True}).compile().code
        assert io.File(scratch(9)).read_into(bytearray(9)) == 9

    scene = Scene()
    actions, objects = uses(scene), scene.specimens()
    in_child(child)
    succeed(actions)
    scene.gpu.sync()


def churning(actions, child, times):
    done = threading.Event()
    threads = keep_doing(*actions, until=done)
    for _ in range(times):
        time.sleep(0.005)
        in_child(child)
    done.set()
    for thread in threads:
        thread.join()


def while_threads_use_the_gpu():
    def child():
        for action in actions:
            refused(action)

    scene = Scene()
    all_uses = uses(scene)
    names = ["launch", "allocate", "record", "capture", "launch a graph", "update a node", "instantiate", "read"]
    actions = [all_uses[name] for name in [*names, "first launch", "read in a stream"]]
    churning(actions, child, 10)


def while_threads_compile_and_read():
    def child():
        for action in actions:
            action()

    fresh = Program(SOURCE, "c++", {**ARCH, "no_cache": True})
    ptx = fresh.compile("ptx")
    linker, file = Linker(ptx, options=ARCH), io.File(scratch(1 << 22), "r+")
    memory = cupola.core.utils.InMemoryProgramCache()
    cached = Program(SOURCE, "c++", ARCH)
    actions = [
        fresh.compile,
        lambda: Program(f"{SOURCE} // {os.urandom(8).hex()}", "c++", ARCH).compile(),
        lambda: cached.compile("cubin", cache=memory),
        lambda: Linker(ptx, options={**ARCH, "no_cache": True}).link(),
        linker.link,
        cupola.cache.info,
        lambda: pathfinder.load_nvidia_dynamic_lib("nvvm"),
        lambda: pathfinder.find_nvidia_header_directory("cccl"),
        lambda: file.read_into(bytearray(1 << 22), 0),
        lambda: file.read_into_async(bytearray(1 << 22), 0).result(),
        lambda: file.write(bytes(4096), 0),
    ]
    # Python itself cannot fork while another thread imports, as a first call may.
    child()
    churning(actions, child, 3)


main(globals())
