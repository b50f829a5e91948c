"""`torch.ops.cupola.launch`, which is how a graph holds a launch. Exported programs store it, so it must stay."""

import base64
import functools
from typing import Any

import torch

from cupola import _core
from cupola.torch._private import exact_strides

_STORED = "cupola-kernel-1"
_stored_keys: dict[str, str] = {}

# `shape` is a grid and a block, or else a size, and then the bytes of shared memory. `kinds` has a letter for each
# argument, which says where it is. For a written tensor, `integers` has its place in `written`.
_library = torch.library.Library("cupola", "FRAGMENT")
_library.define(
    "launch(str kernel, SymInt[] shape, str kinds, Tensor[] read, Tensor(a!)[] written, SymInt[] integers,"
    " float[] reals) -> ()",
    tags=(exact_strides, torch.Tag.pt2_compliant_tag),
)


def stored_key(key: str) -> str:
    """A key that also holds the kernel's module, so that another process can run it."""
    module, name = _core._registered_kernel(key).__reduce__()[1]
    stored = " ".join([_STORED, key.partition("/")[0], base64.b64encode(module.__reduce__()[1][0]).decode(), name])
    _stored_keys[stored] = key
    return stored


@functools.cache
def _stored_module(key: str, text: str) -> _core.Module:
    """`key` tells apart two modules that are alike, and have variables of their own."""
    return _core._restore_module(base64.b64decode(text))


@functools.cache
def _kernel(key: str) -> Any:
    if not key.startswith("cupola-kernel-") or key in _stored_keys:
        return _core._registered_kernel(_stored_keys.get(key, key))
    if not key.startswith(f"{_STORED} "):
        raise ValueError("a later Cupola exported this program; upgrade to run it")
    _, module, text, name = key.split(" ", 3)
    return _core._module_kernel(_stored_module(module, text), name)


def _run(
    kernel: str,
    shape: list[int],
    kinds: str,
    read: list[torch.Tensor],
    written: list[torch.Tensor],
    integers: list[int],
    reals: list[float],
) -> None:
    tensors, whole, real = iter(read), iter(integers), iter(reals)
    args: list[Any] = []
    for kind in kinds:
        match kind:
            case "r":
                args.append(next(tensors))
            case "w":
                args.append(written[next(whole)])
            case "i":
                args.append(next(whole))
            case "f":
                args.append(next(real))
            case "b":
                args.append(bool(next(whole)))
            case "u":
                args.append(next(whole) + 2**64)
            case "c":
                args.append(complex(next(real), next(real)))
            case "n":
                args.append(None)
            case "!":
                args[-1] = _core.unchecked(args[-1])
    if len(shape) == 4:
        _kernel(kernel)._with_size(shape[:3])(*args, shmem_size=shape[3])
    else:
        _kernel(kernel)._with_grid((tuple(shape[:3]), tuple(shape[3:6]), shape[6]))(*args)


_library.impl("launch", _run, "CompositeExplicitAutograd")
# As in eager code, no gradient passes through a bare launch.
_library.impl("launch", torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake("cupola::launch", lambda *args: None, lib=_library)
