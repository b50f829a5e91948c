"""Print the path of a CUDA library, header folder or tool."""

import argparse
import sys

# A name that several kinds share means the first of them.
_KINDS = {
    "library": "library",
    "binary": "binary",
    "static": "static library",
    "bitcode": "bitcode",
    "headers": "headers",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help='such as nvrtc, nvcc or cccl; "toolkit" gives the chosen root')
    parser.add_argument("--kind", choices=_KINDS, help="which is meant, where a library and its headers share a name")
    parser.add_argument("--explain", action="store_true", help="show each place tried and why it was taken or refused")


def _look_up(name: str, kind: str | None) -> tuple[str, str]:
    """The catalogue's kind and spelling. Case is ignored, since nvJitLink's headers are called nvjitlink."""
    import difflib

    from cupola import _pathfinder

    catalogue = [(option, known) for option, each in _KINDS.items() for known, _ in _pathfinder.known(each, False)]
    if spellings := {option: known for option, known in catalogue if known.lower() == name.lower()}:
        kind = kind or next(iter(spellings))
        if kind not in spellings:
            raise ValueError(f"{name} has no {_KINDS[kind]}; it has: {', '.join(spellings)}")
        return _KINDS[kind], spellings[kind]
    names = sorted({known for _, known in catalogue})
    close = difflib.get_close_matches(name, names)
    advice = f"Did you mean {' or '.join(close)}?" if close else f"The names are: {', '.join(names)}"
    raise ValueError(f"unknown component {name!r}. {advice}")


def run(arguments: argparse.Namespace) -> int:
    from cupola import _pathfinder

    wants_root = arguments.name == "toolkit" and not arguments.kind
    kind, name = _look_up("nvrtc" if wants_root else arguments.name, arguments.kind)
    path, explanation, warnings = _pathfinder.search(kind, name)
    if arguments.explain:
        print(explanation)
    elif not path:
        raise RuntimeError(explanation)
    elif wants_root:
        print(_pathfinder.toolkit()[0])
    else:
        for warning in warnings:
            print(f"cupola: warning: {warning}", file=sys.stderr)
        print(path)
    return 0 if path else 1
