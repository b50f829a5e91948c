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
            f"lookup of cuLogs{name}": "the header dates it to 12.9, and cuda-bindings asks for 12.8"
            for name in ("Current", "DumpToFile", "DumpToMemory", "RegisterCallback", "UnregisterCallback")
        },
        "cuDeviceGetLuid": "a LUID is 8 bytes, which cuda-bindings cuts at the first zero",
        "cuTexRefGetBorderColor": "the driver writes 4 floats, and cuda-bindings has room for one",
        "cuTexRefSetBorderColor": "the driver reads 4 floats, and cuda-bindings passes one",
        "sizeof": NO_CALL,
    },
    "runtime": dict.fromkeys(
        ["getLocalRuntimeVersion", "make_cudaExtent", "make_cudaPitchedPtr", "make_cudaPos", "sizeof"], NO_CALL
    ),
    "nvrtc": {"nvrtcGetBundledHeadersInfo": "cuda-bindings raises TypeError before the call", "sizeof": NO_CALL},
    "nvjitlink": {},
    "nvvm": {},
    "nvfatbin": {},
    "cufile": {"use_count": "cuda-bindings drops the count", "op_status_error": NO_CALL},
    "nvml": {
        "check_status": NO_CALL,
        "check_status_size": NO_CALL,
        "device_get_active_vgpus": "cuda-bindings raises NameError",
        "device_get_creatable_vgpus": "cuda-bindings raises NameError",
        "device_get_supported_vgpus": "cuda-bindings raises NameError",
        "device_set_nvlink_bw_mode": "cuda-bindings raises AttributeError",
        "system_event_set_wait": "cuda-bindings raises ValueError after the call",
        "device_get_gsp_firmware_version": "NVML writes a string, and cuda-bindings has room for one character",
        "vgpu_type_get_name": "cuda-bindings leaves the NUL in the name",
        "gpu_instance_get_info": "cuda-bindings gives an empty placement",
        "compute_instance_get_info_v2": "cuda-bindings gives an empty placement",
        "device_get_vgpu_utilization": "cuda-bindings passes an uninitialised count, and takes the type for an array",
        "device_get_vgpu_process_utilization": "cuda-bindings passes an uninitialised count with room for one sample",
        "device_get_vgpu_type_supported_placements": "cuda-bindings ignores the mode",
        "device_set_nvlink_device_low_power_threshold": "cuda-bindings ignores the threshold",
    },
}
FUNCTIONS = dict(driver=505, runtime=342, nvrtc=30, nvjitlink=14, nvvm=14, nvfatbin=12, cufile=43, nvml=353)


@pytest.mark.parametrize("library", EXCEPTIONS)
def test_arguments_and_results_match_the_reference(library, tmp_path):
    path = os.pathsep.join([str(ROOT / "tests" / "python"), os.environ.get("PYTHONPATH", "")])
    env = {"PYTHONPATH": path, "LD_LIBRARY_PATH": tmp_path}
    report = json.loads(run_python("-P", "-m", "bindings.proof", library, tmp_path, env=env).stdout)
    assert report["functions"] == FUNCTIONS[library]
    assert {name: how for name, how in report["differences"].items() if name not in EXCEPTIONS[library]} == {}
    assert report["differences"].keys() == EXCEPTIONS[library].keys()
