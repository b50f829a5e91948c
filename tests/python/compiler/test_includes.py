"""An include finds the file that nvcc would, in random trees of headers."""

import io
import itertools
import os
import random
import re

import pytest

from cupola.core import Program
from toolkits import nvcc

FOLDERS = [".", "src", "src/util", "one", "one/util", "two", "far/deep"]
SEARCHED = ["one", "two", "one/util", "./one", "link", "absent"]
NAMES = ["a.h", "b.h", "config.h"]
# nvcc's own headers would take these from an include path, so they are only ever beside a file.
STANDARD_NAMES = ["math.h", "limits.h"]
PREFIXES = ["", "", "", "", "util/", "../", "./", "../one/", "../link/", "../link/../"]
# How editors save a file. nvcc reads all of these; UTF-16 takes their place once it has.
FORMS = list(itertools.product(["utf-8", "utf-8-sig", "latin-1"], ["\n", "\r\n", "\r"]))
START = "#define QUOTE(name) #name\n"


class Tree:
    def __init__(self, seed, root):
        self.random, self.root = random.Random(seed), root
        self.ids = itertools.count(1)
        self.texts = {}
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
        (root / "link").symlink_to("far/deep")
        for folder in FOLDERS:
            for name in NAMES + STANDARD_NAMES * folder.startswith("src"):
                if self.random.random() < 0.6:
                    self.add_header(root / folder / name)
        self.source = self.random.choice(["k.cu", "src/k.cu", "link/k.cu"])
        self.save(root / self.source, START + self.mark() + self.includes(6, ["include"]))
        self.include_path = self.random.sample(SEARCHED, self.random.randrange(4))

    def mark(self):
        return f'#pragma message("seen {next(self.ids)}")\n'

    def includes(self, count, directives):
        text = "// café\n"
        for _ in range(count):
            prefix, directive = self.random.choice(PREFIXES), self.random.choice(directives)
            name = prefix + self.random.choice(NAMES + STANDARD_NAMES * (prefix == ""))
            spelling = self.random.choice([f'"{name}"', f'"{name}"', f"<{name}>"])
            ways = [
                f"#{directive} {spelling}",
                f"  # /* why */ {directive} \\ \n {spelling} // not <this.h>",
                f"#undef HEADER\n#define HEADER {spelling}\n#{directive} HEADER",
            ]
            ways += [f"#{directive} QUOTE({name})"] * spelling.startswith('"')
            way = self.random.choices(ways, [8, 2, 1, 1][: len(ways)])[0]
            text += f"#if __has_{directive}({spelling})\n{way}\n#else\n{self.mark()}#endif\n"
        return text

    def add_header(self, path):
        kind = self.random.choice(["once", "once", "guard", "leaf", "link"])
        headers = [other for other in self.texts if other.suffix == ".h"]
        if kind == "link" and headers:
            return self.random.choice([path.symlink_to, path.hardlink_to])(self.random.choice(headers))
        body = self.mark() + self.includes(2, ["include"] * 4 + ["include_next"]) + self.mark()
        guard = f"GUARD_{next(self.ids)}"
        texts = {"once": f"#pragma once\n{body}", "guard": f"#ifndef {guard}\n#define {guard}\n{body}#endif"}
        self.save(path, texts.get(kind, "// A comment.\n" + self.mark()))

    def save(self, path, text, form=None):
        encoding, line_end = form or self.random.choice(FORMS)
        path.write_bytes(text.replace("\n", line_end).encode(encoding))
        self.texts[path] = text

    def as_nvcc_reads_it(self):
        flags = [f"-I{folder}" for folder in self.include_path]
        return re.findall(r'"seen (\d+)', nvcc("-E", *flags, self.source, folder=self.root))

    def as_cupola_reads_it(self, name):
        os.chdir(self.root)
        program = Program.from_file(self.source, {"arch": "sm_90", "include_path": self.include_path, "name": name})
        os.chdir(self.random.choice(FOLDERS))
        program.compile("ptx", logs=(log := io.StringIO()))
        return re.findall(r'message: "seen (\d+)', log.getvalue())


@pytest.mark.parametrize("seed", range(24))
def test_the_same_headers_are_read_in_the_same_order(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CUPOLA_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    tree = Tree(seed, tmp_path / "the project" / "é")
    name = tree.random.choice([None, "matmul", "two/other.cu"])
    assert tree.as_cupola_reads_it(name) == tree.as_nvcc_reads_it()

    # The cache must notice a header that now hides another.
    places = [tree.root / folder / header for folder in FOLDERS for header in NAMES]
    for path in tree.random.sample(places, 8):
        if not path.exists():
            tree.add_header(path)
    expected = tree.as_nvcc_reads_it()
    assert tree.as_cupola_reads_it(name) == expected

    for path in tree.random.sample(list(tree.texts), 4):
        tree.save(path, "\ufeff" + tree.texts[path], (tree.random.choice(["utf-16-le", "utf-16-be"]), "\r\n"))
    assert tree.as_cupola_reads_it(name) == expected
