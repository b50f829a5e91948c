"""Files to and from the GPU: through cuFile where storage has a direct path, and through a pinned ring elsewhere."""

from cupola._core import File, SafetensorsHeader, Support, TensorEntry, load_safetensors, save_safetensors
from cupola._core import io_pinned_bytes as pinned_bytes
from cupola._core import io_release_pinned_memory as release_pinned_memory
from cupola._core import io_support as support
from cupola.io import cufile

__all__ = [
    "File",
    "SafetensorsHeader",
    "Support",
    "TensorEntry",
    "cufile",
    "load_safetensors",
    "pinned_bytes",
    "release_pinned_memory",
    "save_safetensors",
    "support",
]
