"""Corners in which programs written for cuda.core lean on it. Tests that take `core` run on NVIDIA's package too."""

from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import cupola.core
from core.specimens import SPECIMENS, array, buffer, gpu, kernel, stream, view
from harness import run_python

pytestmark = pytest.mark.fake


def shared_pool(core):
    return core.DeviceMemoryResource(0, core.DeviceMemoryResourceOptions(ipc_enabled=True, max_size=1 << 25))


def shared_event(core):
    return gpu(core).create_stream().record(options={"ipc_enabled": True})


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("Device", "context"),
        ("DeviceMemoryResource", "attributes"),
        ("Kernel", "attributes"),
        ("Kernel", "occupancy"),
        ("IfElseNode", "condition"),
        ("IfElseNode", "then"),
        ("IfElseNode", "else_"),
        ("WhileNode", "body"),
    ],
)
def test_a_property_gives_the_same_object_again(core, name, attribute):
    specimen = SPECIMENS[name](core)
    assert getattr(specimen, attribute) is getattr(specimen, attribute)


def test_so_do_descriptors_and_the_context_that_was_made_current(core):
    for shared in (shared_event(core), shared_pool(core).allocate(64, stream=stream(core))):
        assert shared.ipc_descriptor is shared.ipc_descriptor
    green = SPECIMENS["Context"](core)
    previous = gpu(core).set_current(green)
    try:
        assert gpu(core).context is green
    finally:
        gpu(core).set_current(previous)


def test_closing_a_context_object_leaves_the_device_one():
    closed = gpu(cupola.core).context
    closed.close()
    assert not gpu(cupola.core).context.is_closed


@pytest.mark.parametrize("root", ["cupola", "cuda"])
@pytest.mark.parametrize(("per_thread", "name"), [("0", "LEGACY"), ("1", "PER_THREAD")])
def test_the_default_stream_of_the_only_gpu_is_the_constant(root, per_thread, name):
    run_python(
        code=f"import {root}.core as core; assert core.Device().default_stream is core.{name}_DEFAULT_STREAM",
        env={"FAKE_CUDA_DEVICES": 1, "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": per_thread},
    )


def test_the_constant_default_streams_stay_open():
    with cupola.core.LEGACY_DEFAULT_STREAM as shared:
        shared.close()
    own = cupola.core.Stream._legacy_default()
    own.close()
    assert own.is_closed and not shared.is_closed


MAKERS = {
    "Stream._legacy_default": lambda core: (),
    "Stream._per_thread_default": lambda core: (),
    "Buffer._init": lambda core: (4096, 8),
    "ManagedBuffer._init": lambda core: (4096, 8),
    "ManagedBuffer.from_handle": lambda core: (4096, 8),
    "GraphicsResource.from_gl_buffer": lambda core: (1,),
    "GraphicsResource.from_gl_image": lambda core: (1, 3553),
    "ResourceDescriptor.from_opaque_array": lambda core: (array(core),),
    "StridedMemoryView.from_dlpack": lambda core: (np.zeros(2), -1),
    "StridedMemoryView.from_any_interface": lambda core: (np.zeros(2), -1),
    "StridedMemoryView.from_array_interface": lambda core: (np.zeros(2),),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_class_method_makes_the_subclass(core, name):
    kind, method = name.split(".")
    base = next(getattr(module, kind) for module in (core, core.utils, core.texture) if hasattr(module, kind))
    subclass = type("Mine", (base,), {})
    assert type(getattr(subclass, method)(*MAKERS[name](core))) is subclass


def test_so_does_mapping_a_pool(core):
    pool, subclass = shared_pool(core), type("Mine", (core.DeviceMemoryResource,), {})
    assert type(subclass.from_allocation_handle(None, int(pool.allocation_handle))) is subclass


def test_a_class_method_refuses_a_class_that_is_not_its_own():
    for other in (cupola.core.Event, int, 3):
        with pytest.raises(TypeError, match="this makes a"):
            cupola.core.Stream._legacy_default.__func__(other)


def test_none_stands_for_the_current_device(core):
    assert core.DeviceMemoryResource(None).device_id == core.VirtualMemoryResource(None).device_id == 0
    assert gpu(core).can_access_peer(None)
    assert kernel(core).attributes[None].num_regs == kernel(core).attributes.num_regs


@pytest.mark.parametrize(("given", "truth"), [(1, True), (np.True_, True), (0, False), (None, False)])
def test_a_switch_is_taken_by_its_truth(core, given, truth):
    assert core.utils.StridedMemoryView.from_buffer(buffer(core), (4,), itemsize=4, is_readonly=given).readonly is truth
    assert gpu(core).resources.sm.split(core.SMResourceOptions(count=16), dry_run=given)[0][0].sm_count == 16
    config = core.LaunchConfig(grid=1, block=1)
    config.is_cooperative = config.programmatic_stream_serialization = given
    assert config.is_cooperative is config.programmatic_stream_serialization is truth
    managed = SPECIMENS["ManagedBuffer"](core)
    managed.read_mostly = given
    assert managed.read_mostly is truth


def test_a_whole_float_is_a_number(core):
    assert gpu(core).allocate(1e3, stream=stream(core)).size == 1000
    assert core.LaunchConfig(grid=1, block=1, shmem_size=256 / 2).shmem_size == 128
    blocks = kernel(core).occupancy.max_active_blocks_per_multiprocessor
    assert blocks(512 / 2, 0.0) == blocks(256, 0)


@pytest.mark.parametrize("size", [1.5, float("nan"), float("inf")])
def test_any_other_float_is_not(size):
    with pytest.raises(TypeError, match="size must be an int, not float"):
        gpu(cupola.core).allocate(size, stream=stream(cupola.core))


@pytest.mark.filterwarnings("ignore:multiprocessing start method")
def test_the_types_of_errors(core):
    for error, mistake in [
        (OverflowError, lambda: core.Device(2**64)),
        (ValueError, lambda: core.Device(-1)),
        (OverflowError, lambda: kernel(core).occupancy.max_active_blocks_per_multiprocessor(32, -1)),
        (OverflowError, lambda: kernel(core).occupancy.max_potential_block_size(-1, 0)),
        (OSError, lambda: core.DeviceMemoryResource.from_allocation_handle(0, -1)),
        (NotImplementedError, lambda: core.VirtualMemoryResource(0, {"handle_type": "win32"}).allocate(8)),
        (RuntimeError, lambda: ForkingPickler.dumps(gpu(core).create_event())),
        (ValueError, lambda: core.ProgramOptions().as_bytes(None)),
        (ValueError, lambda: core.LinkerOptions().as_bytes("driver")),
        (TypeError, lambda: SPECIMENS["KernelNode"](core).update(kernel="idle", args=())),
        (BufferError, lambda: buffer(core).__dlpack__(dl_device=(7, 0))),
        (TypeError, lambda: view(core).as_tensor_map((4, 4), colour=None)),
        (TypeError, lambda: view(core).as_tensor_map(options={"box_dim": (4, 4)}, colour=None)),
    ]:
        with pytest.raises(error):
            mistake()


def test_an_imported_event_knows_no_device(core):
    original = shared_event(core)
    imported = core.Event.from_ipc_descriptor(original.ipc_descriptor)
    assert (imported.device, imported.context, original.device) == (None, None, gpu(core))


def test_the_linkers_flags_name_the_gpu(core):
    assert core.LinkerOptions(verbose=True).as_bytes() == [f"-arch=sm_{gpu(core).arch}".encode(), b"-verbose"]


@pytest.mark.parametrize("name", ["ManagedBuffer", "GraphMemoryResource", "LegacyPinnedMemoryResource"])
def test_what_nvidia_wrote_in_python_takes_attributes(core, name):
    specimen = SPECIMENS[name](core)
    specimen.label = "mine"
    assert vars(specimen).pop("label") == "mine"


def test_each_exported_name_is_there_and_no_other():
    assert all(hasattr(cupola.core, name) for name in cupola.core.__all__)
    assert not hasattr(cupola.core, "StridedMemoryView")
