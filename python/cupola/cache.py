"""The automatic cache of compiles and links. CUPOLA_CACHE moves it or turns it off; CUPOLA_CACHE_SIZE bounds it."""

from pathlib import Path
from typing import NamedTuple

from cupola import _core

__all__ = ["CacheInfo", "clear", "info"]


class CacheInfo(NamedTuple):
    """`folder` is None if the cache is off, and `problem` says why nothing can be stored there, if so.

    `hits` and `misses` count this process's compiles and links that were found there, and those that ran.
    """

    folder: Path | None
    problem: str
    entries: int
    bytes: int
    limit: int
    hits: int
    misses: int


def info() -> CacheInfo:
    """Where the cache is and what it holds."""
    folder, problem, entries, size, limit, hits, misses = _core._cache_info()
    return CacheInfo(Path(folder) if folder else None, problem, entries, size, limit, hits, misses)


def clear() -> int:
    """Remove every entry, and return how many there were."""
    return _core._clear_cache()
