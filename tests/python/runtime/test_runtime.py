import dataclasses
import gc
import pickle
import re
import threading
import weakref

import cuda.core
import pytest

import cupola.core
from cupola.core import CUDAError, Device
from harness import ON_GPU, run_python


class Foreign:
    def __init__(self, stream):
        self.stream = stream

    def __cuda_stream__(self):
        return self.stream.__cuda_stream__()


def test_a_device_is_one_object(core):
    device = core.Device()
    assert device is core.Device(0) is core.Device(device) is core.Device(device_id=0)
    assert device is core.Device.get_all_devices()[0] is pickle.loads(pickle.dumps(device))
    assert device is device.create_stream().device is device.create_event().device
    assert int(device) == device.device_id == 0
    assert repr(device) == f"<Device 0 ({device.name})>"


@pytest.mark.parametrize("number", [-1, 1000])
def test_a_device_that_is_not_there(core, number):
    with pytest.raises(ValueError, match=str(number)):
        core.Device(number)


def test_a_device_can_be_subclassed():
    class Mine(Device):
        pass

    assert type(Mine(0)) is Mine
    assert Mine(0) == Device(0)


def test_a_device_is_described_as_cuda_core_describes_it():
    theirs = cuda.core.Device(0)
    # cuda.core asks the CUDA runtime for the bus id, and that does not run on the test driver.
    for name in ["name", "uuid", "arch", "compute_capability", *["pci_bus_id"] * ON_GPU]:
        assert getattr(Device(0), name) == getattr(theirs, name)
    for name in [name for name in dir(theirs.properties) if not name.startswith("_")]:
        ours, wanted = getattr(Device(0).properties, name), getattr(theirs.properties, name)
        assert (ours, type(ours)) == (wanted, type(wanted)), name


@pytest.mark.fake
def test_each_property_reads_the_attribute_that_cuda_core_reads():
    # cuda.core caches properties, so each bit of the attributes' numbers is tried in a new DeviceProperties.
    run_python(
        code="""
        import ctypes, cuda.core, cupola.core
        fake = ctypes.CDLL("libcuda.so.1")
        ours, kind = cupola.core.Device(0).properties, type(cuda.core.Device(0).properties)
        for bit in range(8):
            for attribute in range(256):
                fake.fake_set_attribute(0, attribute, attribute >> bit & 1)
            theirs = kind._init(0)
            for name in dir(theirs):
                assert name.startswith("_") or getattr(ours, name) == getattr(theirs, name), name
        """
    )


@pytest.mark.parametrize("name", ["Stream", "Event", "Context"])
def test_some_classes_are_only_made_by_others(core, name):
    with pytest.raises(RuntimeError):
        getattr(core, name)()


def test_stream_options(core):
    device = core.Device()
    assert dataclasses.asdict(core.StreamOptions()) == {"nonblocking": True, "priority": None}
    stream = device.create_stream(options=core.StreamOptions(nonblocking=False, priority=-1))
    assert (stream.is_nonblocking, stream.priority) == (False, -1)
    assert device.create_stream(options={"priority": -2}).priority == -2
    with pytest.raises(ValueError, match="priority"):
        device.create_stream(options={"priority": 1})
    with pytest.raises(TypeError):
        device.create_stream(options={"priorty": 0})
    with pytest.raises(TypeError):
        device.create_stream(options=3)
    with pytest.raises(ValueError):
        device.create_stream(stream, options={})


def test_streams_speak_the_protocol_both_ways(core):
    device = core.Device()
    stream = device.create_stream()
    version, address = stream.__cuda_stream__()
    assert version == 0
    wrapped = device.create_stream(Foreign(stream))
    assert wrapped == stream == core.Stream.from_handle(address)
    assert hash(wrapped) == hash(stream)
    assert wrapped.context == stream.context == device.context
    device.create_stream().wait(Foreign(stream))


def test_a_wrapped_stream_keeps_its_owner():
    foreign = Foreign(Device().create_stream())
    alive = weakref.ref(foreign)
    wrapped = Device().create_stream(foreign)
    del foreign
    assert alive() is not None
    wrapped.close()
    assert alive() is None


@pytest.mark.parametrize("answer", [(1, 2), (0,), 5])
def test_a_broken_stream_protocol(answer):
    broken = type("Broken", (), {"__cuda_stream__": lambda self: answer})()
    with pytest.raises(RuntimeError, match=re.escape(f"must give (0, address), not {answer}")):
        Device().create_stream(broken)


def test_default_streams(core):
    assert core.LEGACY_DEFAULT_STREAM.__cuda_stream__() == (0, 1)
    assert core.PER_THREAD_DEFAULT_STREAM.__cuda_stream__() == (0, 2)
    assert core.Device().default_stream == core.LEGACY_DEFAULT_STREAM
    assert core.LEGACY_DEFAULT_STREAM.context == core.Device().context


def test_the_default_stream_follows_the_environment(monkeypatch):
    monkeypatch.setenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM", "1")
    assert Device().default_stream == cupola.core.PER_THREAD_DEFAULT_STREAM


def test_closing_a_devices_default_stream_harms_nobody_else():
    Device().default_stream.close()
    assert not Device().default_stream.is_closed


def test_events(core):
    stream = core.Device().create_stream()
    start = stream.record(options=core.EventOptions(timing_enabled=True))
    end = core.Device().create_event({"timing_enabled": True, "blocking_sync": True})
    with pytest.raises(RuntimeError, match="recorded"):
        end - start
    assert stream.record(end) is end
    end.sync()
    assert end.is_done and end.is_blocking_sync and end.is_timing_enabled
    assert 0 <= end - start < 1000
    with pytest.raises(RuntimeError, match="timing"):
        stream.record() - start
    with pytest.raises(TypeError):
        end - 1
    with pytest.raises(ValueError):
        stream.wait(3)


def test_closed_objects_raise(core):
    stream, event = core.Device().create_stream(), core.Device().create_event()
    for each in [stream, event]:
        assert weakref.ref(each)() is each
        each.close()
        each.close()
        assert each.is_closed
        with pytest.raises(RuntimeError, match="has been closed"):
            each.sync()


def test_a_stream_prints_its_handle_and_context(core):
    stream = core.Device().create_stream()
    assert repr(stream) == f"<Stream handle={int(stream.handle):#x} context={int(stream.context.handle):#x}>"


def test_a_closed_stream_stays_in_its_set():
    with Device().create_stream() as stream:
        streams = {stream}
    assert stream.is_closed and stream in streams


def test_objects_work_on_a_thread_with_no_context():
    stream = Device().create_stream()
    done = []
    thread = threading.Thread(target=lambda: done.append((stream.record().sync(), Device().create_event().is_done)))
    thread.start()
    thread.join()
    assert done == [(None, True)]


def test_errors_carry_their_cause_through_pickling(fake):
    fake.fail("cuCtxSynchronize", 719)
    with pytest.raises(CUDAError, match=r"^CUDA_ERROR_LAUNCH_FAILED: .*The context is lost") as caught:
        Device().sync()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.library, error.code, error.call) == ("driver", 719, "cuCtxSynchronize")


def test_dropping_objects_frees_them(fake):
    before = fake.ledger()
    Device().create_stream().record()
    gc.collect()
    assert fake.ledger() == before
