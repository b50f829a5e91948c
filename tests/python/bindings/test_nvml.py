"""NVML's arrays, versioned structs and errors, and the record classes that cuFile shares."""

import pickle
from ctypes import c_char, c_uint, c_uint64

import numpy as np
import pytest

from bindings.stand_in import peek, poke, stand_in
from cupola.bindings import SizeError, cufile, nvml

TOO_SMALL = nvml.Return.ERROR_INSUFFICIENT_SIZE


def test_a_list_that_grows_while_it_is_fetched():
    sizes = iter([1, 3, 2])

    def pids(device, count, out):
        room, size = peek(c_uint, count), next(sizes)
        poke(c_uint, count, size)
        return TOO_SMALL if size > room else poke(c_uint, out, *range(10, 10 + size))

    with stand_in(nvml.device_get_accounting_pids, pids) as calls:
        assert nvml.device_get_accounting_pids(1).tolist() == [10, 11]
    assert len(calls) == 3


def test_instances_are_fetched_with_room_for_all():
    def instances(device, profile, out, count):
        poke(c_uint64, out, 7, 9)
        poke(c_uint, count, 2)

    for function in nvml.device_get_gpu_instances, nvml.gpu_instance_get_compute_instances:
        with stand_in(function, instances):
            assert list(function(1, 0)) == [7, 9]


def test_an_events_context_data_has_the_size_that_its_info_tells():
    def info(events, params):
        poke(c_uint, params + nvml.event_set_get_context_info_v1_dtype.fields["data_size"][1], 3)

    def data(events, params):
        poke(c_char, peek(c_uint64, params), b"a", b"\0", b"c")

    with stand_in(nvml.event_set_get_context_info_v1, info), stand_in(nvml._event_set_get_context_data_v1, data):
        assert nvml.event_set_get_context_data_v1(1, 0) == b"a\0c"


def test_an_empty_list_takes_one_call():
    with stand_in(nvml.device_get_compute_running_processes_v3, lambda device, count, out: 0) as calls:
        processes = nvml.device_get_compute_running_processes_v3(1)
    assert (len(processes), list(processes), processes.pid.tolist(), len(calls)) == (0, [], [], 1)


@pytest.mark.parametrize("name", ["active", "creatable", "supported"])
def test_lists_of_vgpus(name):
    function = getattr(nvml, f"device_get_{name}_vgpus")
    with stand_in(function, lambda device, count, out: poke(c_uint, out, 4, 5) if out else poke(c_uint, count, 2)):
        assert list(function(1)) == [4, 5]


def test_vgpu_samples():
    def samples(device, since, kind, count, out):
        poke(c_uint, kind, 1)
        return poke(c_uint, out, 9) if out else poke(c_uint, count, 1) or TOO_SMALL

    with stand_in(nvml.device_get_vgpu_utilization, samples):
        kind, found = nvml.device_get_vgpu_utilization(1, 0)
    assert (kind, found.vgpu_instance) == (1, 9)
    with stand_in(
        nvml.device_get_vgpu_process_utilization,
        lambda device, since, count, out: poke(c_uint, out, 9, 77) if out else poke(c_uint, count, 1),
    ):
        count, found = nvml.device_get_vgpu_process_utilization(1, 0)
    assert (count, found.pid) == (1, 77)


def test_metadata_longer_than_its_struct_gets_room():
    def metadata(device, out, size):
        if peek(c_uint, size) < 5000:
            return poke(c_uint, size, 5000) or TOO_SMALL
        return poke(c_char, out, *[b"\x01"] * 5000)

    with stand_in(nvml.device_get_vgpu_metadata, metadata):
        assert nvml.device_get_vgpu_metadata(1).revision == 0x01010101


def test_texts_end_at_their_nul():
    text = [bytes([byte]) for byte in b"580.1\0x"]
    with stand_in(nvml.device_get_gsp_firmware_version, lambda device, out: poke(c_char, out, *text)):
        assert nvml.device_get_gsp_firmware_version(1) == "580.1"
    with stand_in(nvml.vgpu_type_get_name, lambda kind, out, size: poke(c_char, out, *text)):
        assert nvml.vgpu_type_get_name(1) == "580.1"


def test_arguments_that_travel_in_structs():
    seen = []
    with stand_in(nvml.device_set_nvlink_device_low_power_threshold, lambda device, at: seen.append(peek(c_uint, at))):
        nvml.device_set_nvlink_device_low_power_threshold(1, 50)
    with stand_in(nvml.device_get_vgpu_type_supported_placements, lambda device, kind, at: 0):
        seen.append(nvml.device_get_vgpu_type_supported_placements(1, 2, 1).mode)
    with stand_in(nvml.device_set_nvlink_bw_mode, lambda device, at: seen.append(peek(c_uint, at))):
        mode = nvml.NvlinkSetBwMode_v1()
        nvml.device_set_nvlink_bw_mode(1, mode.ptr)
        nvml.device_set_nvlink_bw_mode(1, mode)
    assert seen == [50, 1, 1 << 24 | 12, 1 << 24 | 12]
    with pytest.raises(SizeError, match="'hostname' has 64 bytes, and there is room for 63"):
        nvml.device_set_hostname_v1(1, "h" * 64)


def test_system_events():
    def wait(request):
        poke(c_uint64, peek(c_uint64, request + 16), 2, 7)
        poke(c_uint, request + 28, 1)

    with stand_in(nvml._system_event_set_wait, wait):
        events = nvml.system_event_set_wait(1, 10, 4)
    assert (len(events), events.event_type, events.gpu_id) == (1, 2, 7)


def test_an_instance_has_its_placement():
    info = nvml.GpuInstanceInfo()
    info.placement.start = 4
    assert (info.placement.start, peek(c_uint, info.ptr + 16)) == (4, 4)


def test_errors():
    with stand_in(nvml.device_get_fan_speed, lambda device, out: 3), pytest.raises(nvml.NotSupportedError) as caught:
        nvml.device_get_fan_speed(9)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, nvml.NvmlError) and type(error) is nvml.NotSupportedError
    assert (str(error), error.status, error.call) == ("ERROR_NOT_SUPPORTED (3)", 3, "device_get_fan_speed(device=9)")
    assert nvml.check_status(0) == nvml.check_status_size(TOO_SMALL) == 0
    with pytest.raises(nvml.NvmlError, match="UNKNOWN_77"):
        nvml.check_status_size(77)


def test_a_record_array_is_numpy_columns_over_one_memory():
    values = nvml.FieldValue(3)
    values.field_id = [1, 2, 3]
    values[-1].value.ull_val[0] = 2**40
    values[0] = values[2]
    values[1:2].scope_id = 5
    assert (values.field_id.tolist(), values["scope_id"].tolist()) == ([3, 2, 3], [0, 5, 0])
    assert (values[0].field_id, values.value.ull_val.tolist()) == (3, [2**40, 0, 2**40])
    assert [value.field_id for value in values[::2]] == [3, 3]
    with pytest.raises(IndexError):
        values[3]
    with pytest.raises(TypeError, match=r"\.ptr"):
        int(values)


def test_records_view_arrays_buffers_and_addresses():
    array = np.zeros(1, nvml.memory_dtype)
    view = nvml.Memory.from_data(array)
    view.total = 5
    copy, shared = nvml.Memory.from_ptr(view.ptr), nvml.Memory.from_ptr(view.ptr, owner=view)
    assert copy == view == nvml.Memory.from_buffer(bytes(view))
    assert nvml.Memory.from_data(view) is view
    array["total"] = 6
    assert (copy.total, shared.total, int(view)) == (5, 6, array.ctypes.data)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: nvml.Memory.from_ptr(0), ValueError),
        (lambda: nvml.Memory.from_buffer(b"short"), ValueError),
        (lambda: nvml.Memory.from_data([0]), TypeError),
        (lambda: nvml.Memory.from_data(np.zeros(3)), ValueError),
        (lambda: nvml.Memory.from_data(np.zeros(2, nvml.memory_dtype)), ValueError),
        (lambda: nvml.FieldValue.from_data(np.zeros(4, nvml.field_value_dtype)[::2]), ValueError),
        (lambda: nvml.FieldValue(-1), SizeError),
        (lambda: setattr(nvml.Memory.from_buffer(bytes(24)), "total", 1), ValueError),
        (lambda: setattr(nvml.FieldValue.from_buffer(bytes(80))[0], "field_id", 1), ValueError),
        (lambda: setattr(nvml.NvlinkSupportedBwModes_v1(), "bw_modes", [0] * 24), SizeError),
        (lambda: pickle.dumps(nvml.Memory()), TypeError),
    ],
)
def test_records_refuse_what_does_not_fit(make, error):
    with pytest.raises(error):
        make()


def test_array_fields_follow_their_counts():
    modes, details = nvml.NvlinkSupportedBwModes_v1(), nvml.ProcessDetailList_v1()
    assert (len(modes.bw_modes), details.proc_array) == (0, [])
    modes.bw_modes, details.proc_array = [4, 5], nvml.ProcessDetail_v1(3)
    details.proc_array.pid = [7, 8, 9]
    assert (modes.bw_modes.tolist(), len(modes.bw_modes), details.proc_array[2].pid) == ([4, 5], 2, 9)
    settings = nvml.GpuThermalSettings()
    settings.sensor[2].current_temp = 60
    assert [sensor.current_temp for sensor in settings.sensor] == [0, 0, 60]


def test_cufile_descriptors_are_set_as_programs_set_them():
    descr, params = cufile.Descr(), cufile.IOParams(2)
    descr.type, descr.handle.fd, descr.fs_ops = cufile.FileHandleType.OPAQUE_FD, 9, 0
    params[1].u.batch.size_, params[1].cookie = 4096, 2
    assert peek(c_uint, descr.ptr, 3) == [1, 0, 9]
    assert (params.u.batch.size_.tolist(), params.cookie.tolist()) == ([0, 4096], [0, 2])
