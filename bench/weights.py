"""Saving 2 GiB of tensors from the GPU, in TMPDIR. It needs torch and safetensors."""

import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from cupola import io
from files import SIZE, compare


def main() -> None:
    tensors = {f"layer.{n:03}": torch.rand(SIZE // 256 // 4, device="cuda") for n in range(256)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        savers = {
            "`safetensors.torch.save_file`": lambda: save_file(tensors, path),
            "`save_safetensors`": lambda: io.save_safetensors(path, tensors),
        }
        compare("To a new file", savers, 5, least=2, settle=lambda: path.unlink(missing_ok=True))
        compare("Over an old file", savers, 5, least=2)


if __name__ == "__main__":
    main()
