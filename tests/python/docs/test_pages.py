"""The manual agrees with itself and with the source."""

import pkgutil
import re

import pytest

import cupola._cli
from harness import ON_GPU, ROOT
from manual import PAGES, blocks, prose

pytestmark = pytest.mark.skipif(ON_GPU, reason="reads only the source")

# The others are shown for reading. A new name for Python, C++ or the shell would escape the tests.
LANGUAGES = {"python", "pycon", "cpp", "sh", "cuda", "cmake", "toml", "yaml", "json", "text", ""}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_block_is_in_a_known_language():
    assert [str(block) for page in PAGES for block in blocks(page) if block.language not in LANGUAGES] == []


def test_excerpts_are_still_in_their_files():
    stale = []
    for block in (block for page in PAGES for block in blocks(page) if block.mark.startswith("from ")):
        remaining = (line.strip() for line in (ROOT / block.mark.removeprefix("from ")).read_text().splitlines())
        stale += [f"{block}: {line}" for line in block.code.splitlines() if line and line.strip() not in remaining]
    assert stale == []


def test_every_command_and_variable_is_listed():
    names = {f"`cupola {entry.name}" for entry in pkgutil.iter_modules(cupola._cli.__path__) if entry.name[0] != "_"}
    for path in [*ROOT.glob("src/**/*.?pp"), *ROOT.glob("python/src/**/*.?pp"), *ROOT.glob("python/cupola/**/*.py")]:
        names |= {f"`{name}`" for name in re.findall(r'"((?:CUPOLA|CUDA_PYTHON)_[A-Z_]+)"', path.read_text())}
    page = (ROOT / "docs" / "command-line.md").read_text()
    assert {"`cupola doctor", "`CUPOLA_CACHE`"} <= names
    assert [name for name in sorted(names) if name not in page] == []
