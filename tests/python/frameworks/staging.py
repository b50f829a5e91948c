"""With no GPU, torch's tensors are on the CPU. Launches then copy them to the emulated GPU and back."""

import ml_dtypes
import torch

import cupola
from cupola import _core
from harness import ON_GPU

DEVICE = "cuda" if ON_GPU else "cpu"


def _upload(tensor):
    values = tensor.detach().contiguous()
    if values.dtype == torch.bfloat16:
        return cupola.array(values.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    return cupola.array(values.numpy())


def _launch(launcher, args, options):
    copies = {}

    def staged(value):
        if isinstance(value, _core.Unchecked):
            return cupola.unchecked(staged(value._array))
        if type(value) not in (torch.Tensor, torch.nn.Parameter):
            return value
        if id(value) not in copies:
            array = _upload(value)
            copies[id(value)] = value, array, array.numpy().tobytes()
        return copies[id(value)][1]

    launcher(*map(staged, args), **options)
    for tensor, array, before in copies.values():
        if array.numpy().tobytes() != before:
            flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
            array.reshape(-1).copy_to(flat, None, blocking=True)
            tensor.detach().copy_(flat.reshape(tensor.shape))


def _staging(native):
    launch = torch.compiler.disable(_launch)

    def shape(self, size):
        launcher = native(self, size)
        return lambda *args, **options: launch(launcher, args, options)

    return shape


def stage(patch=setattr):
    if not ON_GPU:
        for kernel in _core.Kernel, _core.ModuleKernel:
            for name in "_with_grid", "_with_size":
                patch(kernel, name, _staging(getattr(kernel, name)))
