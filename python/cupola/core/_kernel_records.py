"""The plain-data answers about a kernel."""

from typing import NamedTuple


class ParamInfo(NamedTuple):
    """Where a parameter lies among the kernel's arguments, in bytes."""

    offset: int
    size: int


class MaxPotentialBlockSizeOccupancyResult(NamedTuple):
    """The size of block with the highest occupancy, and the fewest such blocks that fill the GPU."""

    min_grid_size: int
    max_block_size: int
