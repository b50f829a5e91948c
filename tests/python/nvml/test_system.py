import ctypes
import enum
import importlib
import os
import pickle
import signal
import subprocess
import threading

import cuda.core.system
import pytest

import cupola.bindings.nvml
import cupola.core.system
from harness import BUILD, ON_GPU, run_python

FAKE_NVML = BUILD / "tests" / "fake_nvml" / "libnvidia-ml.so.1"
# Loaded before any test runs, so that it is the library that both packages find.
LIBRARY = None if ON_GPU else ctypes.CDLL(str(FAKE_NVML))
IN_USE = 19


@pytest.fixture
def nvml():
    """The fake NVML. Tests that take it may change settings, so it makes sure that no real GPU is behind it."""
    if ON_GPU:
        pytest.skip("scripts the fake NVML")
    LIBRARY.fake_nvml_reset()
    assert cupola.core.system.get_driver_branch() == cuda.core.system.get_driver_branch() == "fake"
    yield LIBRARY
    LIBRARY.fake_nvml_reset()


@pytest.fixture
def system(core):
    return core.system


def plain(value):
    """A reading as data that compares across the two packages."""
    kind = type(value).__name__
    if isinstance(value, enum.Enum) or kind in ("DeviceArch", "FieldId"):
        return kind, value.name
    if kind == "Device":
        return value.uuid
    if value is None or isinstance(value, int | float | str | tuple):
        return kind, value
    if hasattr(value, "__len__"):
        return kind, [plain(value[i]) for i in range(len(value))]
    return [plain(item) for item in value] if hasattr(value, "__next__") else (kind, properties(value))


def outcome(read):
    try:
        return plain(read())
    except Exception as error:
        return type(error).__name__


def properties(value):
    theirs = getattr(cuda.core.system._device, type(value).__name__)
    names = {name for name in dir(theirs) if name[0] != "_" and not callable(getattr(theirs, name))}
    # The reference has no number for these, or a wrong one: see docs/compatibility.md.
    names -= {"BAR1MemoryInfo": {"reserved"}, "ProcessInfo": {"used_gpu_memory"}}.get(theirs.__name__, set())
    return {name: outcome(lambda name=name: getattr(value, name)) for name in names}


CALLS = """
    s.get_driver_branch(); s.get_kernel_mode_driver_version(); s.get_user_mode_driver_version(); s.get_nvml_version()
    s.get_num_devices(); s.get_process_name(100); s.get_process_name(5); s.Device.get_device_count()
    s.Device(); s.Device(index=0, uuid="x"); s.Device(index=9); s.Device(index=-1); s.Device(uuid="x")
    s.Device(uuid=d.uuid.encode()); s.Device(pci_bus_id=d.pci_bus_id); s.Device.get_all_devices()
    s.Device.get_all_devices_with_cpu_affinity(1); s.Device.get_all_devices_with_cpu_affinity(9)
    e.arch; e.brand; e.addressing_mode; e.performance_state; e.cooler; e.compute_running_processes
    d.get_memory_affinity(); d.get_cpu_affinity("socket"); d.get_cpu_affinity("x"); d.get_supported_event_types()
    d.set_cpu_affinity(); d.clear_cpu_affinity(); d.to_cuda_device().device_id
    d.get_clock("x"); d.get_clock("video").get_current_mhz(); d.get_clock("sm").get_current_mhz("customer_boost_max")
    d.get_clock("memory").get_max_mhz(); d.get_clock("graphics").get_max_customer_boost_mhz()
    d.get_clock("sm").get_min_max_clock_of_pstate_mhz(2); d.get_clock("sm").get_offsets(2)
    d.get_clock("sm").get_offsets(16); d.get_fan(); d.get_fan(1); d.get_fan(2); d.get_fan(-1)
    d.get_nvlinks(); d.get_nvlink(2); d.get_nvlink(3); d.get_nvlink_count()
    d.get_field_values([(91, 0), (94, 2), (194, 0), (185, 0), (1, 0)]); d.get_field_values([])
    d.get_field_values(["a"])
    d.get_field_values([91, 1]).validate(); d.get_field_values([91, 185]).get_all_values()
    d.get_field_values([91, 194])[-1].value; d.get_field_values([(1, 2, 3)]); d.inforom.validate()
    [d.inforom.get_version(which) for which in t.InforomObject]; d.temperature.get_sensor()
    [d.temperature.get_threshold(which) for which in t.TemperatureThresholds]
    [d.temperature.get_thermal_settings(which) for which in t.ThermalTarget]
    [s.get_p2p_status(d, e, which) for which in t.GpuP2PCapsIndex]; s.get_topology_common_ancestor(d, e)
    [list(d.get_topology_nearest_gpus(level)) for level in t.GpuTopologyLevel]
    d.register_events("x"); d.register_events(0); s.register_events("x"); d.register_events("fatal_poison_error")
    d.register_events(["clock", "pstate"]).wait(timeout_ms=1); s.register_events("bind").wait(timeout_ms=1)
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_reading_agrees_with_the_reference(nvml):
    def read_all(s):
        scope = {"s": s, "t": s.typing, "d": s.Device(index=0), "e": s.Device(index=1)}
        calls = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]
        return properties(scope["d"]) | {call: outcome(lambda call=call: eval(call, scope)) for call in calls}

    ours = read_all(cupola.core.system)
    assert ours == read_all(cuda.core.system)
    assert ours["serial"] == ("str", "1650000000007")
    assert ours["d.get_fan(2)"] == "ValueError"


@pytest.mark.parametrize("module", ["typing", "system.typing"])
def test_the_enums_are_the_references(module):
    ours, theirs = (importlib.import_module(f"{root}.core.{module}") for root in ("cupola", "cuda"))
    more = ["AccessProperty", "ClusterSizeMode", "MemSyncDomain", "SharedMemoryMode"] if module == "typing" else []
    assert sorted(ours.__all__) == sorted([*theirs.__all__, *more])
    for name in theirs.__all__:
        mine, reference = getattr(ours, name), getattr(theirs, name)
        if isinstance(reference, enum.EnumType):
            assert [(member.name, member.value) for member in mine] == [(m.name, m.value) for m in reference]


def test_the_exported_names_are_the_references():
    ours, theirs = cupola.core.system, cuda.core.system
    assert sorted(ours.__all__) == sorted(theirs.__all__)
    assert set(ours.__all__) < set(dir(ours))
    assert not hasattr(ours, "NoSuchError")


def test_each_status_has_the_bindings_own_exception(nvml):
    system = cupola.core.system
    raised = set()
    for status in [*range(1, 31), 999]:
        nvml.fake_nvml_fail(b"nvmlDeviceGetSerial", status)
        with pytest.raises(system.NvmlError, match=r"^NVML_ERROR_[A-Z_]+: nvmlDeviceGetSerial: ") as caught:
            _ = system.Device(index=0).serial
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (copy.status, str(copy)) == (status, str(caught.value))
        assert caught.type is getattr(system, caught.typename) is getattr(cupola.bindings.nvml, caught.typename)
        raised.add(caught.typename)
    assert raised == {getattr(system, name).__name__ for name in system.exceptions.__all__} - {"NvmlError"}


def test_settings(system, nvml):
    gpu = system.Device(index=0)
    fan = gpu.get_fan(1)
    fan.speed = 80
    assert (fan.speed, fan.control_policy, gpu.get_fan(0).speed) == (80, "manual", 30)
    fan.set_default_speed()
    assert fan.control_policy is system.typing.FanControlPolicy.TEMPERATURE_CONTROLLED
    gpu.is_persistence_mode_enabled = False
    assert gpu.is_persistence_mode_enabled is False
    counter = system.typing.FieldId.DEV_PCIE_REPLAY_COUNTER
    gpu.clear_field_values([counter])
    assert gpu.get_field_values([counter]).get_all_values() == [0]

    gpu.mig.mode = True
    instances = list(gpu.mig.get_all_devices())
    assert [instance.uuid[:5] for instance in instances] == ["MIG-a", "MIG-b"]
    assert instances[1].mig.is_mig_device
    assert instances[1].mig.parent.uuid == gpu.uuid
    with pytest.raises(RuntimeError):
        instances[1].to_cuda_device()


def test_what_the_reference_gets_wrong(nvml):
    system = cupola.core.system
    gpu = system.Device(index=0)
    assert system.get_process_name(101) == os.fsdecode(b"caf\xe9")
    assert system.Device(index=1).current_clock_event_reasons == ["sw_power_cap"]
    with pytest.raises(system.NotSupportedError, match="cannot tell"):
        _ = gpu.compute_running_processes[1].used_gpu_memory
    nvml.fake_nvml_fail(b"activation", IN_USE)
    with pytest.warns(RuntimeWarning, match="next reset.*IN_USE"):
        gpu.mig.mode = True
    nvml.fake_nvml_reset()
    gpu.mig.mode = True
    assert gpu.compute_running_processes[0].gpu_instance_id == 3


def test_deprecations(system, nvml):
    with pytest.deprecated_call():
        assert system.NvlinkInfo.max_links == 18
    with pytest.deprecated_call():
        assert system.Device(index=0).temperature.get_threshold("shutdown") == 95


def test_events(nvml):
    system = cupola.core.system
    gpu = system.Device(index=0)
    before = nvml.fake_nvml_event_sets()
    with gpu.register_events(["xid_critical_error", "clock"]) as events, system.register_events("bind") as changes:
        # Another thread runs meanwhile, so the wait does not hold the GIL.
        threading.Timer(0.02, nvml.fake_nvml_post, [8, 79]).start()
        xid = events.wait(timeout_ms=60_000)
        assert (xid.device, xid.event_type, xid.event_data) == (gpu, "xid_critical_error", 79)
        nvml.fake_nvml_post(16, 0)
        with pytest.raises(ValueError, match="XID"):
            _ = events.wait().event_data
        nvml.fake_nvml_post_system(2, 0x1100)
        assert [(event.event_type, event.device) for event in changes.wait(buffer_size=8)] == [("bind", gpu)]
        threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            events.wait(timeout_ms=60_000)
    assert nvml.fake_nvml_event_sets() == before


@pytest.mark.fake
def test_it_starts_no_cuda_and_loads_no_bindings():
    code = """
        import sys
        from cupola.core import system
        assert repr(system.Device(index=0).utilization) == "<Utilization gpu=93 memory=41>"
        assert "cupola.bindings.nvml" not in sys.modules and "libcuda" not in open("/proc/self/maps").read()
    """
    run_python(code=code, env={"LD_LIBRARY_PATH": FAKE_NVML.parent})


def test_cuda_and_nvml_name_the_same_gpu(core):
    for device in core.Device.get_all_devices():
        assert device.to_system_device().uuid_without_prefix == device.uuid
        assert device.to_system_device().to_cuda_device() is device


@pytest.mark.gpu
def test_values_agree_with_nvidia_smi():
    system = cupola.core.system
    gpu = system.Device(index=0)
    exact = {
        "name": lambda: gpu.name,
        "uuid": lambda: gpu.uuid,
        "serial": lambda: gpu.serial,
        "pci.bus_id": lambda: gpu.pci_bus_id,
        "pci.device_id": lambda: f"0x{gpu.pci_info.device_id:04X}{gpu.pci_info.vendor_id:04X}",
        "pcie.link.gen.max": lambda: gpu.pci_info.link_generation,
        "pcie.link.width.max": lambda: gpu.pci_info.max_link_width,
        "compute_cap": lambda: "{}.{}".format(*gpu.cuda_compute_capability),
        "memory.total": lambda: gpu.memory_info.total >> 20,
        "clocks.max.sm": lambda: gpu.get_clock("sm").get_max_mhz(),
        "clocks.max.memory": lambda: gpu.get_clock("memory").get_max_mhz(),
        "enforced.power.limit": lambda: f"{gpu.power_limit:.2f}",
        "inforom.img": lambda: gpu.inforom.image_version,
        "persistence_mode": lambda: "Enabled" if gpu.is_persistence_mode_enabled else "Disabled",
        "mig.mode.current": lambda: "Enabled" if gpu.mig.mode else "Disabled",
    }
    fields = ",".join([*exact, "driver_version", "temperature.gpu"])
    command = ["nvidia-smi", "-i", gpu.uuid, f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    *shown, driver, temperature = subprocess.check_output(command, text=True).strip().split(", ")
    for (field, read), text in zip(exact.items(), shown, strict=True):
        if "N/A" in text:
            with pytest.raises(system.NvmlError):
                read()
        else:
            assert str(read()) == text, field
    assert system.get_kernel_mode_driver_version() == tuple(map(int, driver.split(".")))
    assert abs(gpu.temperature.get_sensor() - int(temperature)) <= 5


@pytest.mark.gpu
def test_a_real_gpu_has_the_readings_that_the_reference_finds():
    def shape(reading):
        """Its types and errors, without the numbers, which move."""
        if isinstance(reading, dict):
            return {name: shape(value) for name, value in reading.items()}
        return shape(reading[1]) if isinstance(reading, tuple) and isinstance(reading[1], dict) else str(reading)[:6]

    ours, theirs = (shape(properties(s.Device(index=0))) for s in (cupola.core.system, cuda.core.system))
    assert ours == theirs
    with pytest.raises(cupola.core.system.NvmlError):
        cupola.core.system.Device(index=0).get_field_values([(0xFFFF, 0)]).validate()
