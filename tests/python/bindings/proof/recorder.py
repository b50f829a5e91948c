"""A fake of one of NVIDIA's libraries, compiled against its headers, that hands each call to Python."""

import ctypes
import os
import re
import subprocess
import sys

from clang.cindex import StorageClass, TypeKind

from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "bindings"))
from generator.annotations import Annotations
from generator.headers import SHIMS
from generator.library import read_headers

COMPILER = os.environ.get("CC", "cc")
SONAMES = {
    "driver": "libcuda.so.1",
    "runtime": "libcudart.so.13",
    "nvrtc": "libnvrtc.so.13",
    "nvjitlink": "libnvJitLink.so.13",
    "nvvm": "libnvvm.so.4",
    "nvfatbin": "libnvfatbin.so.13",
    "cufile": "libcufile.so.0",
    "cudla": "libcudla.so.1",
    "nvml": "libnvidia-ml.so.1",
}
_HOOK = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)


def header_folders():
    """NVIDIA's include folder, and the compiler's own."""
    cuda = re.search(r"CUPOLA_CUDA_INCLUDE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    own = subprocess.run([COMPILER, "-print-file-name=include"], capture_output=True, text=True, check=True)
    return cuda, [own.stdout.strip()]


def _definition(name, cursor):
    arguments = list(cursor.get_arguments())
    declared = ", ".join(f"__typeof__({a.type.spelling}) a{i}" for i, a in enumerate(arguments)) or "void"
    addresses = "".join(f"(void*)&a{i}, " for i in range(len(arguments)))
    returns = cursor.result_type.kind != TypeKind.VOID
    return (
        f"#undef {name}\n{cursor.result_type.spelling} {name}({declared}) {{ void* all[] = {{{addresses}0}}; "
        f'{cursor.result_type.spelling if returns else "int"} r = {{0}}; hook("{name}", all, &r); '
        f"return{' r' * returns}; }}\n"
    )


class Recorder:
    """Once made, it is the library that both packages find. `answer(name, addresses, result)` serves each call."""

    def __init__(self, library, folder):
        notes = Annotations(ROOT / "bindings" / "annotations" / f"{library}.toml")
        cuda, system = header_folders()
        self.headers = read_headers(notes, cuda, system)
        self.functions = {
            name: cursor
            for name, cursor in self.headers.functions.items()
            if cursor.storage_class != StorageClass.STATIC and (library != "cufile" or name.startswith("cuFile"))
        }
        source = "".join(f"#include <{name}>\n" for name in notes.library["headers"])
        source += "void (*hook)(const char*, void**, void*);\n"
        source += "".join(_definition(*item) for item in self.functions.items())
        path = f"{folder}/{SONAMES[library]}"
        options = [f"-I{SHIMS}", f"-I{cuda}", *(f"-D{name}" for name in notes.library.get("defines", []))]
        options += ["-w", "-shared", "-fPIC", f"-Wl,-soname,{SONAMES[library]},-Bsymbolic", "-o", path]
        subprocess.run([COMPILER, *options, "-xc", "-"], input=source, text=True, check=True)

        self.library = ctypes.CDLL(path)
        self.answer = None
        self.lookups = {}
        self._hook = _HOOK(self._serve)
        ctypes.c_void_p.in_dll(self.library, "hook").value = ctypes.cast(self._hook, ctypes.c_void_p).value
        if library == "runtime":
            self._serve_reference_runtime()

    def address(self, name):
        return ctypes.cast(getattr(self.library, name), ctypes.c_void_p).value

    def _serve(self, name, addresses, result):
        name = name.decode()
        if name == "cuGetProcAddress_v2" and (symbol := ctypes.c_char_p.from_address(addresses[0]).value)[:2] == b"cu":
            self._look_up(symbol.decode(), addresses)
        elif name == "cuDriverGetVersion" or name == "cudaRuntimeGetVersion":
            ctypes.c_int.from_address(ctypes.c_void_p.from_address(addresses[0]).value).value = 13050
        else:
            self.answer(name, addresses, result)

    def _look_up(self, symbol, addresses):
        version, flags = (ctypes.c_int.from_address(addresses[index]).value for index in (2, 3))
        self.lookups.setdefault(symbol, set()).add((version, flags))
        forms = [name for name in (symbol, *(f"{symbol}_v{n}" for n in range(2, 9))) if name in self.functions]
        if len(forms) > 1:
            versions = (re.fullmatch(rf"PFN_{symbol}_v(\d+)", name) for name in self.headers.typedefs)
            forms = forms[version >= max(int(match[1]) for match in versions if match) :]
        place = ctypes.c_void_p.from_address(addresses[1]).value
        ctypes.c_void_p.from_address(place).value = self.address(forms[0]) if forms else None

    def _serve_reference_runtime(self):
        """cuda-bindings has a copy of the runtime linked in, which it reaches through Cython's table of capsules."""
        from cuda.bindings import cyruntime

        assert "cuda.bindings.runtime" not in sys.modules
        point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
            ("PyCapsule_SetPointer", ctypes.pythonapi)
        )
        for name, capsule in cyruntime.__pyx_capi__.items():
            if name in self.functions:
                point(capsule, self.address(name))
