"""Reads a library's annotation file, and notices entries that no longer match anything."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .model import GeneratorError

_SPEC = re.compile(r"(\w+)(?:\((.+?)\))?(?:\[(.*?)\])?((?: \S+)*)")
_OPTIONS = {
    "optional",
    "raw",
    "default",
    "hidden",
    "kept",
    "held",
    "releases",
    "filled",
    "used",
    "by",
    "sizes",
    "as",
    "set",
    "get",
}


@dataclass
class Spec:
    """One annotation of a parameter or field: `role(Type)[length, ...] option option=value`."""

    role: str
    type: str = ""
    lengths: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def parse(text: str) -> "Spec":
        """Splits the text into its parts."""
        match = _SPEC.fullmatch(text)
        options = dict(word.partition("=")[::2] for word in match[4].split()) if match else {}
        if not match or options.keys() - _OPTIONS:
            raise GeneratorError(f"cannot read the annotation {text!r}")
        return Spec(match[1], match[2] or "", match[3].replace(" ", "").split(",") if match[3] else [], options)


class Annotations:
    """The sections of one file. Their keys and list entries are regular expressions over whole C names."""

    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self._data = tomllib.loads(path.read_text(encoding="utf-8"))
        self.library: dict[str, Any] = self._data.pop("library")
        self.raises: bool = self.library.get("raises", False)
        self._unused = set(self._entries())

    def section(self, name: str) -> dict[str, Any]:
        """A whole table, for a caller that uses all of it."""
        self._unused = {entry for entry in self._unused if entry[0] != name}
        return dict(self._data.get(name, {}))

    def lists(self, section: str, name: str) -> bool:
        """Whether the list `section` of the table `lists` covers `name`."""
        found = [p for p in self._data.get("lists", {}).get(section, []) if re.fullmatch(p, name)]
        self._unused -= {("lists", section, pattern) for pattern in found}
        return bool(found)

    def lookup(self, section: str, name: str) -> str:
        """The value of the first key of `section` that matches `name`, or "". It may refer to the key's groups."""
        for pattern, value in self._data.get(section, {}).items():
            if match := re.fullmatch(pattern, name):
                self._unused.discard((section, pattern))
                return match.expand(str(value))
        return ""

    def spec(self, section: str, owner: str, member: str) -> Spec | None:
        """The last annotation of a function's parameter or a struct's field."""
        for pattern, members in reversed(self._data.get(section, {}).items()):
            if re.fullmatch(pattern, owner):
                for key, text in members.items():
                    if re.fullmatch(key, member):
                        self._unused.discard((section, pattern, key))
                        return Spec.parse(text)
        return None

    def stale(self) -> list[str]:
        """The entries that nothing has used."""
        return sorted(f"the annotation {' / '.join(entry)} matches nothing" for entry in self._unused)

    def _entries(self) -> Iterator[tuple[str, ...]]:
        for section, table in self._data.items():
            for key, value in table.items():
                if isinstance(value, dict | list):
                    yield from ((section, key, inner) for inner in value)
                else:
                    yield section, key
