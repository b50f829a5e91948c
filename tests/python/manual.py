"""Reads the code blocks of the manual. CONTRIBUTING.md says how each kind is tested, and what the marks mean."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from harness import ON_GPU, ROOT

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
_BLOCK = re.compile(r"^(?: *<!-- ([^\n]*) -->\n+)?( *)```(\S*)\n(.*?)^\2```$", re.MULTILINE | re.DOTALL)
_MARK = re.compile(r"|needs a GPU|needs cuFile|from \S+|not run: .{10,}")


@dataclass
class Block:
    page: Path
    #: That of its first line of code.
    line: int
    language: str
    mark: str
    code: str

    def __post_init__(self):
        assert _MARK.fullmatch(self.mark), f"{self}: unknown mark {self.mark!r}; see CONTRIBUTING.md"

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def file(self):
        """The name in its first line, where it is a whole file."""
        named = re.match(r"(?:#|//) (\w+\.\w+)\n", self.code)
        return named and named[1]

    @property
    def is_live(self):
        """Whether it is tried as it stands, on some machine."""
        return not self.mark.startswith(("from ", "not run"))

    @property
    def runs_here(self):
        return self.is_live and (ON_GPU or self.mark != "needs a GPU")


def blocks(page, *languages):
    """The page's blocks in these languages, or in any."""
    text = page.read_text(encoding="utf-8")
    return [
        Block(page, text.count("\n", 0, found.start(4)) + 1, found[3], found[1] or "", textwrap.dedent(found[4]))
        for found in _BLOCK.finditer(text)
        if not languages or found[3] in languages
    ]


def prose(page):
    """The page without its blocks."""
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))


def save_files(page, folder):
    """Writes each block that is a whole file."""
    for block in blocks(page):
        if block.file:
            (folder / block.file).write_text(block.code, encoding="utf-8")
