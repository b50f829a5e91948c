"""Every function goes through cuda-bindings and Cupola into a recording library. They differ only as listed here."""

import json
import os

import pytest

from harness import ROOT, run_python

pytestmark = pytest.mark.fake

NO_CALL = "calls nothing in the library; test_modules.py compares it"
# Each is tested for what it does here in test_irregular_calls.py or test_nvml.py.
EXCEPTIONS = {
    "driver": {
        **{
            f"lookup of {name}": "cuda-bindings also asks for older forms, which only Cython modules get"
            for name in ("cuCtxCreate", "cuStreamGetCaptureInfo")
        },
        "cuDeviceGetLuid": "a LUID is 8 bytes, which cuda-bindings cuts at the first zero",
        "cuTexRefGetBorderColor": "the driver writes 4 floats, and cuda-bindings has room for one",
        "cuTexRefSetBorderColor": "the driver reads 4 floats, and cuda-bindings passes one",
        "sizeof": NO_CALL,
    },
    "runtime": dict.fromkeys(
        ["getLocalRuntimeVersion", "make_cudaExtent", "make_cudaPitchedPtr", "make_cudaPos", "sizeof"], NO_CALL
    ),
    "nvrtc": {"sizeof": NO_CALL},
    "nvjitlink": {},
    "nvvm": {},
    "nvfatbin": {},
    "cudla": {"check_status": NO_CALL, "module_get_attributes": "test_cudla.py compares each attribute"},
    "cufile": {"use_count": "cuda-bindings drops the count", "op_status_error": NO_CALL},
    "nvml": {
        "check_status": NO_CALL,
        "check_status_size": NO_CALL,
        "device_set_nvlink_bw_mode": "cuda-bindings raises AttributeError",
        "device_set_nvlink_bw_mode_async_v1": "cuda-bindings takes no mode, and sets 0",
        "device_get_gpu_instances": "cuda-bindings asks the profile for a size, and Cupola has room for any",
        "gpu_instance_get_compute_instances": "the same",
        "event_set_get_context_data_v1": "Cupola takes the size from the context's info",
        "device_get_memory_limits_v1": "a null text is None, where cuda-bindings gives an empty one",
        "device_perf_metrics_get_samples_v1": "the samples' controllers are one array, and not a tuple of arrays",
        "device_get_gsp_firmware_version": "NVML writes a string, and cuda-bindings has room for one character",
        "vgpu_type_get_name": "cuda-bindings leaves the NUL in the name",
        "device_get_vgpu_process_utilization": "cuda-bindings passes an uninitialised count with room for one sample",
        "device_get_vgpu_type_supported_placements": "cuda-bindings ignores the mode",
        "device_set_nvlink_device_low_power_threshold": "cuda-bindings ignores the threshold",
    },
}
FUNCTIONS = dict(driver=514, runtime=343, nvrtc=30, nvjitlink=16, nvvm=14, nvfatbin=12, cufile=45, nvml=380, cudla=14)


@pytest.mark.parametrize("library", EXCEPTIONS)
def test_arguments_and_results_match_the_reference(library, tmp_path):
    path = os.pathsep.join([str(ROOT / "tests" / "python"), os.environ.get("PYTHONPATH", "")])
    env = {"PYTHONPATH": path, "LD_LIBRARY_PATH": tmp_path}
    report = json.loads(run_python("-P", "-m", "bindings.proof", library, tmp_path, env=env).stdout)
    assert report["functions"] == FUNCTIONS[library]
    assert {name: how for name, how in report["differences"].items() if name not in EXCEPTIONS[library]} == {}
    assert report["differences"].keys() == EXCEPTIONS[library].keys()
