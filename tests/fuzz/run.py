"""Build the libFuzzer targets, seed them with real compiler output, and run each in turn."""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

import cupola
from cupola.core import Program
from emulator.instructions.table import FORMS

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TARGETS = ["elf", "fatbin", "ptx", "includes", "cache_entry", "symbol", "ptx_program"]
# These are built again with instrumentation. The rest comes from the library as it is.
PARSERS = {
    "compiler/image": "elf fatbin image ptx",
    "compiler/source": "source_text lexer include_scanner declarations preprocessor condition probe",
    "compiler/backends": "log",
    "compiler/cache": "entry",
    "ptx": "tokens syntax operand_parser instructions opcodes analysis flow_graph",
    "support": "demangle",
}
EMULATOR = ["checks", "execute", "instructions", "memory", "program"]
SOURCE = """
#if __has_include(<absent.h>) // a comment
#include "absent.h"
#endif
namespace a { extern "C" __global__ void __launch_bounds__(32) k(float* x, int2 y) { x[0] = R"(a)"[y.x] + 1'0; } }
"""
SYMBOL = b"_ZN2ns1kIJfiELi4ENS_1AIPA2_KdEEEENSt9enable_ifIXgtT0_Li0EEvE4typeEDpPT_T1_"
CHECKSUMMED_HEADER = 40


def seed(work: Path) -> None:
    os.environ["CUPOLA_CACHE"] = str(work / "cache")
    program = Program(SOURCE, "c++", {"arch": "sm_90", "relocatable_device_code": True})
    images = [program.compile("cubin"), program.compile_fatbin(["sm_90", "compute_90"]), program.compile("ptx")]
    entry = next((work / "cache").glob("programs/entries/*/*")).read_bytes()
    seeds = [*(image.code for image in images), SOURCE.encode(), entry[CHECKSUMMED_HEADER:], SYMBOL]
    small = [form.ptx.encode() for form in FORMS[::4]]
    whole = Program.from_file(ROOT / "tests/python/emulator/kernels/false_positives.cu", options={"arch": "sm_80"})
    seeds += [*small, whole.compile("ptx").code]
    targets = TARGETS + ["ptx_program"] * len(small)
    for number, (target, data) in enumerate(zip(targets, seeds, strict=True)):
        assert isinstance(data, bytes)
        (work / f"{target}-corpus").mkdir(exist_ok=True)
        (work / f"{target}-corpus" / f"seed-{number}").write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="clang++")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    arguments = parser.parse_args()
    build = Path(cupola.__path__[0]).parents[1]
    work = build / "fuzz"
    work.mkdir(exist_ok=True)
    seed(work)

    flags = ["-std=c++20", "-O1", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    includes = [f"-I{ROOT / folder}" for folder in ["include", "src", "emulator"]]
    clang = [arguments.compiler, *flags, "-D_GLIBCXX_ASSERTIONS", "-Wno-pass-failed", *includes]
    cached = ["ccache"] if shutil.which("ccache") else []

    def compile_object(source: Path) -> Path:
        output = work / f"{source.parent.name}-{source.stem}.o"
        subprocess.run([*cached, *clang, "-c", source, "-o", output], check=True)
        return output

    sources = [ROOT / "src" / folder / f"{name}.cpp" for folder, names in PARSERS.items() for name in names.split()]
    shared = [compile_object(source) for source in sources]
    shared.append(compile_object(HERE / "entry_point.cpp"))
    for target in arguments.targets:
        objects = [compile_object(HERE / f"{target}.cpp"), *shared]
        if target == "ptx_program":
            objects += [compile_object(path) for folder in EMULATOR for path in ROOT.glob(f"emulator/{folder}/*.cpp")]
        subprocess.run(
            [*clang, *objects, build / "libcupola.so", f"-Wl,-rpath,{build}", "-o", work / target], check=True
        )
        limits = [f"-max_total_time={arguments.seconds}", "-timeout=20", "-verbosity=0", "-print_final_stats=1"]
        print(f"fuzzing {target}", flush=True)
        subprocess.run([work / target, f"{target}-corpus", *limits], cwd=work, check=True)


if __name__ == "__main__":
    main()
