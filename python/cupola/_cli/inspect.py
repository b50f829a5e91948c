"""Show each kernel's signature, registers, spills, shared memory and occupancy, with no GPU."""

import argparse
from pathlib import Path

import cupola
from cupola._cli import _options

_USUAL_ARCHITECTURE = "sm_90a"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="CUDA C++; several are linked")
    parser.add_argument("--arch", help=f"such as sm_80 (default: this GPU, or {_USUAL_ARCHITECTURE} without one)")
    parser.add_argument("--ptx", action="store_true", help="print each kernel's PTX too")
    parser.add_argument("--sass", action="store_true", help="print each kernel's machine code too")
    _options.configure(parser)


def _own_architecture() -> str:
    try:
        major, minor = cupola.core.Device().compute_capability
    except (RuntimeError, cupola.core.CUDAError):
        return _USUAL_ARCHITECTURE
    return f"sm_{major}{minor}{'a' if major >= 9 else ''}"


def run(arguments: argparse.Namespace) -> int:
    from cupola import _core

    module = cupola.module(arguments.files, instances=arguments.name, **_options.read(arguments))
    arch = _options.architecture(arguments.arch) if arguments.arch else _own_architecture()
    parts = [
        "\n\n".join(filter(None, [report, ptx.strip() if arguments.ptx else "", sass.strip()]))
        for report, ptx, sass in _core._inspect(module, arch, arguments.sass)
    ]
    named = {name.partition("<")[0].strip() for name in arguments.name}
    for declaration in _core._templates(module):
        if (name := declaration.partition("<")[0]) not in named:
            parts.append(f"{declaration}\n  a template: name an instance, as in --name '{name}<...>'")
    print("\n\n".join(parts) or "no kernels")
    return 0
