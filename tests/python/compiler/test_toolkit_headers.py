from pathlib import Path

import cupola
from harness import run_python

PROGRAM = """
    import pathlib, re, sys, time
    from cupola.core import Program

    include = pathlib.Path(sys.argv[1])
    source = "#include <outer.h>\\n__global__ void k(int* out) { *out = VALUE; }"

    def value():
        ptx = Program(source, "c++", {"arch": "sm_90"}).compile("ptx").code.decode()
        return re.search(r", (100[1-4]);", ptx)[1]

    time.sleep(3.1)  # Until then the files count as just written, and are known by their contents.
    print(value())
    (include / "first.h").write_text("#define VALUE 1003\\n")
    print(value())
    (include / "outer.h").write_text("#include <other.h>\\n")
    print(value())
    (include / "other.h").write_text("#define VALUE 1004\\n")
    print(value())
"""


def test_edits_to_the_toolkits_own_headers_are_seen_within_one_process(tmp_path):
    real = Path(cupola.pathfinder.toolkit().include_dirs[0])
    include = tmp_path / "cuda" / "include"
    include.mkdir(parents=True)
    for header in real.iterdir():
        (include / header.name).symlink_to(header)
    libraries = Path(cupola.pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path).parent
    (include.parent / "lib64").symlink_to(libraries)
    (include / "outer.h").write_text("#include <first.h>\n")
    (include / "first.h").write_text("#define VALUE 1001\n")
    (include / "other.h").write_text("#define VALUE 1002\n")
    env = {"CUPOLA_CUDA_ROOT": include.parent, "CUPOLA_CACHE": tmp_path / "cache"}
    assert run_python(include, code=PROGRAM, env=env).stdout.split() == ["1001", "1003", "1002", "1004"]
