"""Import plus a first lookup in a new process, beside NVIDIA's finder. The target is at most 1/5 of its time."""

import compileall

from cuda.pathfinder import load_nvidia_dynamic_lib

import cupola
from _table import Table, ratio, verdict
from _timing import in_new_processes

# pip has compiled NVIDIA's package to bytecode; in a build tree nothing has compiled ours.
compileall.compile_dir(cupola.__path__[0], quiet=1)

# cudart's own load is under a millisecond. NVRTC's is not, so it is timed by itself and subtracted.
NVRTC = load_nvidia_dynamic_lib("nvrtc").abs_path
LOOKUPS = {
    "CUDA's headers": 'find_nvidia_header_directory("cudart")',
    "libdevice": 'find_bitcode_lib("device")',
    "cudart": 'load_nvidia_dynamic_lib("cudart")',
    "NVRTC, less its own load": 'load_nvidia_dynamic_lib("nvrtc")',
}

with Table("Import and find") as table:
    for title, call in LOOKUPS.items():
        statements = {
            name: f"from {root} import pathfinder; pathfinder.{call}"
            for name, root in [("cuda.pathfinder", "cuda"), ("Cupola", "cupola")]
        }
        if "nvrtc" in call:
            statements["load"] = f"import ctypes; start_ = time.perf_counter(); ctypes.CDLL({NVRTC!r})"
        medians = in_new_processes(statements, rounds=9)
        own_load = medians.pop("load", 0.0)
        medians = {name: seconds - own_load for name, seconds in medians.items()}
        table.add(title, medians, verdict("Ratio", ratio(medians, "Cupola"), most=0.2))
