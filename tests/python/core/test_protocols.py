"""What Python programs lean on in any object. Tests that take `core` show that NVIDIA's package agrees."""

import copy
import dataclasses
import gc
import pickle
import weakref

import cuda.core
import pytest

import cupola.core
from core.specimens import SPECIMENS, gpu, resource, stream, view
from fake_driver import FakeDriver
from harness import FAKE_DRIVER

pytestmark = pytest.mark.fake

NODES = [name for name in SPECIMENS if name.endswith("Node") and not name.startswith("Executable")]
TEXTURES = ["OpaqueArray", "MipmappedArray", "TextureObject", "SurfaceObject", "GraphicsResource"]
POOLS = ["DeviceMemoryResource", "PinnedMemoryResource", "ManagedMemoryResource"]
CLOSABLE = [*TEXTURES, *POOLS, "Context", "Stream", "Event", "Buffer", "ManagedBuffer", "Program", "Linker"]
CLOSABLE += ["GraphBuilder", "Graph"]
PICKLED = ["Device", "DeviceProperties", "Host", "ObjectCode", "LegacyPinnedMemoryResource", "VirtualMemoryResource"]
PICKLED += ["Process"]
# NVIDIA's take no weak references.
NOT_WEAK = [*TEXTURES, "DeviceProperties", "StridedMemoryView", "TensorMapDescriptor", "ResourceDescriptor"]
NOT_WEAK += ["KernelAttributes", "KernelOccupancy", "Process", *(name for name in SPECIMENS if "Executable" in name)]
# There is one of each, for a GPU or for the process.
KEPT = ["Device", "DeviceProperties", "DeviceResources", "GraphMemoryResource", "Host"]


def each(names):
    return pytest.mark.parametrize("name", list(names))


def test_the_specimens_cover_every_class():
    modules = [cupola.core, cupola.core.graph, cupola.core.texture, cupola.core.checkpoint]
    exported = {name: getattr(module, name) for module in modules for name in module.__all__}
    native = [value for value in exported.values() if isinstance(value, type) and not issubclass(value, Exception)]
    native = [kind for kind in native if kind.__module__ in ("cupola._core", "cupola._system")]
    made = [make(cupola.core) for make in SPECIMENS.values()]
    missing = [kind.__name__ for kind in native if not any(isinstance(specimen, kind) for specimen in made)]
    # test_launch_attributes.py has the first two, which cuda.core lacks, and test_virtual_sharing.py the rest.
    assert missing == [
        *("AccessPolicyWindow", "DeviceUpdatableNode", "MulticastObject", "VirtualMemoryBuffer"),
        *("VirtualMemoryFabricBufferDescriptor", "VirtualMemoryFdBufferDescriptor"),
    ]


@each(SPECIMENS)
def test_equality_and_hash(core, name):
    first, second = SPECIMENS[name](core), SPECIMENS[name](core)
    assert first == first and hash(first) == hash(first)
    assert first not in (None, 0, "", object(), gpu(core) if name != "Device" else stream(core))
    if name != "Process":
        assert (first == second) == (name in [*KEPT, "LaunchConfig"])
    assert len({first, second}) == 1 + (first != second)


@pytest.mark.parametrize(
    ("name", "again"),
    [
        ("Stream", lambda core, first: core.Stream.from_handle(int(first.handle))),
        ("Context", lambda core, first: first.create_stream().context),
        ("Buffer", lambda core, first: core.Buffer.from_handle(first.handle, first.size)),
        ("Kernel", lambda core, first: core.Kernel.from_handle(int(first.handle))),
        ("GraphDefinition", lambda core, first: first.empty().graph),
        *(
            (name, lambda core, first: next(n for n in first.graph.nodes() if n.handle == first.handle))
            for name in NODES
        ),
    ],
)
def test_one_handle_is_one_key(core, name, again):
    first = SPECIMENS[name](core)
    assert {first: name}[again(core, first)] == name


def check_weak_reference(core, name):
    specimen = SPECIMENS[name](core)
    reference = weakref.ref(specimen)
    assert reference() is specimen
    del specimen
    if reference() is not None and name not in KEPT:
        gc.collect()
        assert reference() is None


@each(name for name in SPECIMENS if name not in NOT_WEAK)
def test_weak_references(core, name):
    check_weak_reference(core, name)


@each(NOT_WEAK)
def test_more_weak_references(name):
    check_weak_reference(cupola.core, name)


@each(SPECIMENS)
def test_a_repr_names_the_class_and_leaves_the_driver_alone(name):
    specimen, driver = SPECIMENS[name](cupola.core), FakeDriver(FAKE_DRIVER)
    driver.reset()
    text = repr(specimen)
    assert driver.calls() == []
    assert name.removeprefix("Managed") in text and "object at" not in text


@each(PICKLED)
def test_pickling(core, name):
    specimen = SPECIMENS[name](core)
    for again in (pickle.loads(pickle.dumps(specimen)), copy.deepcopy(specimen)):
        assert type(again) is type(specimen)
        for attribute in {"device_id", "warp_size", "numa_id", "code", "config", "pid"} & set(dir(specimen)):
            if name != "LegacyPinnedMemoryResource":
                assert getattr(again, attribute) == getattr(specimen, attribute)


REFUSED = [name for name in SPECIMENS if name not in [*PICKLED, "LaunchConfig", "GraphCondition"]]


@each(REFUSED)
def test_what_belongs_to_one_process_is_not_pickled(core, name):
    with pytest.raises(RuntimeError if name in [*POOLS[:2], "Buffer", "ManagedBuffer"] else TypeError):
        pickle.loads(pickle.dumps(SPECIMENS[name](core)))


@each([*REFUSED, "GraphCondition"])
def test_a_refusal_says_why_in_every_protocol(name):
    specimen = SPECIMENS[name](cupola.core)
    for protocol in (0, pickle.HIGHEST_PROTOCOL):
        with pytest.raises((TypeError, RuntimeError), match=r"cannot pickle an? \w+|memory resource"):
            pickle.dumps(specimen, protocol)


@each(CLOSABLE)
def test_closing_twice(core, name):
    specimen = SPECIMENS[name](core)
    assert not specimen.is_closed
    specimen.close()
    specimen.close()
    assert specimen.is_closed and specimen == specimen and repr(specimen)


@each([*TEXTURES, "Buffer", "ManagedBuffer"])
def test_with(core, name):
    with pytest.raises(KeyError), SPECIMENS[name](core) as specimen:
        raise KeyError
    assert specimen.is_closed


# A GraphBuilder's block is a capture.
@each(name for name in CLOSABLE if name != "GraphBuilder")
def test_whatever_closes_works_in_a_with_block_and_stays_in_its_set(name):
    specimen = SPECIMENS[name](cupola.core)
    members = {specimen}
    with specimen as entered:
        assert entered is specimen
    assert specimen.is_closed and specimen in members


def option_classes(core):
    modules = (core, core.graph, core.texture, core.utils)
    return {name: getattr(module, name) for module in modules for name in module.__all__ if name.endswith("Options")}


def test_option_classes_are_the_references_dataclasses():
    def default(field):
        return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()

    def describe(kind):
        fields = [(field.name, default(field), field.kw_only is True) for field in dataclasses.fields(kind)]
        return kind.__dataclass_params__.frozen, fields

    ours = option_classes(cupola.core)
    for name, theirs in option_classes(cuda.core).items():
        # Those of compilers go on with the options that cuda.core lacks.
        count = len(dataclasses.fields(theirs)) if name in ("ProgramOptions", "LinkerOptions") else None
        frozen, fields = describe(ours[name])
        assert (frozen, fields[:count]) == describe(theirs), name


def test_options_copy_compare_and_pickle(core):
    array = {"shape": (4,), "format": "uint8", "num_channels": 1}
    required = {
        "ContextOptions": {"resources": []},
        "TensorMapDescriptorOptions": {"box_dim": (4,)},
        "OpaqueArrayOptions": array,
        "MipmappedArrayOptions": {**array, "num_levels": 1},
    }
    for name, kind in option_classes(core).items():
        options = kind(**required.get(name, {}))
        assert options == dataclasses.replace(options) == pickle.loads(pickle.dumps(options)), name
        assert repr(options).startswith(f"{name}(")


def test_options_can_be_dicts(core):
    device, arch = gpu(core), {"arch": f"sm_{gpu(core).arch}"}
    array = {"shape": (4,), "format": "uint8", "num_channels": 1}
    assert device.create_stream(options={"priority": -1}).priority == -1
    assert device.create_event({"timing_enabled": True}).is_timing_enabled
    assert stream(core).record(options={"blocking_sync": True}).is_blocking_sync
    assert device.create_context({"resources": [device.resources.sm]}).is_green
    assert core.DeviceMemoryResource(0, {"max_size": 1 << 25}).is_handle_owned
    assert core.PinnedMemoryResource({"max_size": 1 << 25}).is_handle_owned
    assert core.ManagedMemoryResource({"preferred_location": 0}).preferred_location == ("device", 0)
    assert core.VirtualMemoryResource(0, {"gpu_direct_rdma": False}).config.gpu_direct_rdma is False
    code = core.Program("__global__ void idle() {}", "c++", arch).compile("cubin")
    assert core.Linker(code, options=arch).link("cubin").code_type == "cubin"
    assert device.create_opaque_array(array).shape == (4,)
    assert device.create_mipmapped_array({**array, "num_levels": 2}).num_levels == 2
    assert device.create_texture_object(resource=resource(core), options={"srgb": True}).options.srgb
    assert view(core).as_tensor_map(options={"box_dim": (4, 4)}).device == device
    with pytest.raises(TypeError, match="colour"):
        device.create_event({"colour": 1})


SURROGATE = "\udc80"
GIVEN_A_SURROGATE = {
    "Program": lambda program: program.compile(SURROGATE),
    "Linker": lambda linker: linker.link(SURROGATE),
    "DeviceMemoryResource": lambda pool: pool.from_registry(SURROGATE),
    "GraphicsResource": lambda graphics: graphics.from_gl_buffer(1, flags=SURROGATE),
    "Kernel": lambda kernel: kernel[1, 1](**{SURROGATE: 0}),
}


@pytest.mark.parametrize("name", GIVEN_A_SURROGATE)
def test_text_that_has_no_utf8_is_shown_in_the_error(name):
    specimen = SPECIMENS[name](cupola.core)
    with pytest.raises((ValueError, TypeError, RuntimeError), match="udc80"):
        GIVEN_A_SURROGATE[name](specimen)
