"""Writes the pages as HTML that needs no server."""

import re
import shutil
from collections import Counter
from html import escape
from pathlib import Path

from .model import Entry, Page, walk

INTRODUCTION = """<h1>Cupola's API</h1>
<p>Every public class and function, as the source describes it. Start with the manual in <code>docs/</code>, and look
the details up here. Types in a signature are links.</p>
<p><code>cupola.bindings</code> follows NVIDIA's C headers, so it is not repeated: <code>help()</code> gives the
prototype of each of its functions.</p>"""


def write(pages: list[Page], folder: Path) -> None:
    """One file for each page, a front page, and an index of every name."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(Path(__file__).with_name("style.css"), folder / "style.css")
    menu = _menu(pages)

    def save(name: str, title: str, body: str) -> None:
        head = '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n<link rel="stylesheet" href="style.css">'
        head += f'\n<meta name="viewport" content="width=device-width"><title>{title} · Cupola</title>'
        (folder / name).write_text(f"{head}\n<nav>{menu}</nav>\n<main>\n{body}\n</main></html>\n", encoding="utf-8")

    for page in pages:
        links = _type_links([other for other in pages if other.language == page.language], page)
        body = [f"<h1>{page.topic} in {page.language}</h1>", _contents(page, "")]
        for section in page.sections:
            body += [f"<h2>{escape(section.title)}</h2>", *(_entry(entry, links) for entry in section.entries)]
        save(_file(page), page.topic, "\n".join(body))
    overview = (f"<h2>{page.topic} in {page.language}</h2>{_contents(page, _file(page))}" for page in pages)
    save("index.html", "API", "\n".join([INTRODUCTION, *overview]))
    names = {entry.name: _file(page) for page in pages for entry in walk(page.entries)}
    rows = (_link(file, name, name) + "<br>" for name, file in sorted(names.items()))
    save("names.html", "All names", "\n".join(["<h1>All names</h1>", *rows]))


def _file(page: Page) -> str:
    return f"{page.language} {page.topic}.html".lower().replace("++", "pp").replace(" ", "-")


def _own(entry: Entry) -> str:
    return re.split(r"\.|::", entry.name)[-1]


def _link(file: str, name: str, text: str) -> str:
    return f'<a href="{file}#{escape(name)}">{escape(text)}</a>'


def _menu(pages: list[Page]) -> str:
    parts = ['<a href="index.html"><b>Cupola</b></a><a href="names.html">All names</a>']
    for language in dict.fromkeys(page.language for page in pages):
        parts.append(f"<h3>{language}</h3>")
        parts += [f'<a href="{_file(page)}">{page.topic}</a>' for page in pages if page.language == language]
    return "\n".join(parts)


def _contents(page: Page, file: str) -> str:
    names = {entry.name: _own(entry) for entry in page.entries}
    return f'<p class="contents">{" ".join(_link(file, name, own) for name, own in names.items())}</p>'


def _type_links(pages: list[Page], here: Page) -> dict[str, str]:
    """Where each class is described. Of two with one name, that on this page wins, and else the first."""
    links: dict[str, str] = {}
    for page in [here, *pages]:
        classes = [entry for entry in page.entries if entry.is_class]
        counts = Counter(map(_own, classes))
        links = {_own(e): _link(_file(page), e.name, _own(e)) for e in classes if counts[_own(e)] == 1} | links
    return links


def _entry(entry: Entry, links: dict[str, str]) -> str:
    def link(word: re.Match[str]) -> str:
        return word[0] if word[0] == _own(entry) else links.get(word[0], word[0])

    signatures = escape("\n".join(entry.signatures), quote=False)
    signatures = re.sub(r"(?<![\w.:])\w+|(?<=cupola::)\w+", link, signatures)
    signatures = re.sub(rf"(?<![\w>\"#.:/-]){re.escape(_own(entry))}\b", r"<b>\g<0></b>", signatures, count=1)
    members = "".join(_entry(member, links) for member in entry.members)
    kind = "entry" if entry.doc or members else "entry bare"
    return f'<div class="{kind}" id="{escape(entry.name)}"><pre>{signatures}</pre>{_prose(entry.doc)}{members}</div>\n'


def _prose(doc: str) -> str:
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(doc, quote=False))
    return "".join(f"<p>{paragraph}</p>" for paragraph in marked.split("\n\n") if paragraph)
