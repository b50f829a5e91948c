"""What the reference shows, in either language."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field


@dataclass
class Entry:
    """A class, function, property, field or constant. Overloads that share a comment are one entry."""

    #: Qualified, as a program would write it.
    name: str
    signatures: list[str]
    doc: str
    #: False for what may speak for itself: fields, enumerators, constants and aliases.
    needs_doc: bool = True
    members: list["Entry"] = field(default_factory=list)
    is_class: bool = False


@dataclass
class Section:
    """The entries of one header or module."""

    title: str
    entries: list[Entry]


@dataclass
class Page:
    """One topic in one language."""

    language: str
    topic: str
    sections: list[Section]

    @property
    def entries(self) -> list[Entry]:
        return [entry for section in self.sections for entry in section.entries]


def walk(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Each entry, then its members."""
    for entry in entries:
        yield entry
        yield from walk(entry.members)


def undocumented(pages: Iterable[Page]) -> list[str]:
    """The names that need a comment and have none."""
    return [entry.name for page in pages for entry in walk(page.entries) if entry.needs_doc and not entry.doc]
