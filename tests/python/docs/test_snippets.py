"""Runs what the manual shows: a page's Python in one process, its `cupola` commands, and all the C++ as one program."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import cupola
from cufile_child import RELEASES, Child
from harness import BUILD, ON_GPU, ROOT, run_python
from manual import PAGES, blocks, save_files

# Line numbers are the page's, so that a traceback points into it.
RUNNER = """
import doctest
namespace = {"__name__": "__main__"}
for page, line, language, code in BLOCKS:
    if language == "pycon":
        session = doctest.DocTestParser().get_doctest(code, {}, page, page, line - 1)
        session.globs = namespace
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert not runner.run(session, clear_globs=False).failed
    else:
        exec(compile("\\n" * (line - 1) + code, page, "exec"), namespace)
"""
COMMAND = re.compile(r"(\w+=\S* +)*(python3? -m )?cupola ")
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


def pages_with(*languages):
    chosen = [page for page in PAGES if any(block.runs_here for block in blocks(page, *languages))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def shell(command, folder):
    result = subprocess.run(["bash", "-ec", command], cwd=folder, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    """A `cupola` command for the package under test, a cache that a page may empty, and NVML for the fake GPUs."""
    command = tmp_path / "bin" / "cupola"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m cupola "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", f"{command.parent}:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if not ON_GPU:
        monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests" / "fake_nvml"), prepend=":")


@pages_with("python", "pycon")
def test_python(page, tmp_path):
    chosen = [block for block in blocks(page, "python", "pycon") if block.runs_here]
    shared = [(str(page), block.line, block.language, block.code) for block in chosen if not block.file]
    code = f"BLOCKS = {shared!r}{RUNNER}"
    save_files(page, tmp_path)
    if any(block.mark == "needs cuFile" for block in chosen):
        # Without udev, only tmpfs registers.
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            Child(RELEASES[-1], tmp_path).run(f"os.chdir({folder!r})\n{code}")
    else:
        run_python(code=code, cwd=tmp_path)
    for block in chosen:
        if block.file:
            # What an installed Cupola does as Python starts, for programs that use only NVIDIA's packages.
            start = "" if ON_GPU else "import cupola; cupola.emulate(); "
            run_python(code=f"{start}import runpy; runpy.run_path({block.file!r}, run_name='__main__')", cwd=tmp_path)


def commands(page):
    lines = (
        line for block in blocks(page, "sh") if block.runs_here for line in block.code.replace("\\\n", "").split("\n")
    )
    return [line for line in lines if COMMAND.match(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, tmp_path):
    save_files(page, tmp_path)
    for command in commands(page):
        shell(command, tmp_path)


def cpp_page(number, chosen):
    """A namespace whose `run` has the blocks in order, each in the scope of the one before. A program stands apart."""
    programs, steps = [], []
    for block in chosen:
        code = f'\n#line {block.line} "{block.page}"\n{INCLUDE.sub("", block.code)}'
        if "int main(" in code:
            programs.append(f"namespace line{block.line} {{{code}}}")
            code = f"if (line{block.line}::main() != 0) std::exit(1);"
        steps.append("{" + (code if block.runs_here else f"if (false) {{{code}}}"))
    return f"namespace page{number} {{{''.join(programs)} void run() {{{''.join(steps)}{'}' * len(steps)}}}}}\n"


def test_cpp(tmp_path):
    if ON_GPU and not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    found = {page: [b for b in blocks(page, "cpp") if b.is_live] for page in PAGES}
    found = {page: chosen for page, chosen in found.items() if chosen}
    includes = {line for chosen in found.values() for block in chosen for line in INCLUDE.findall(block.code)}
    source = "\n".join([*sorted(includes), "#include <cstdlib>\n"])
    source += "".join(cpp_page(number, chosen) for number, chosen in enumerate(found.values()))
    runs = ", ".join(f"page{number}::run" for number in range(len(found)))
    source += f"int main(int, char** argv) {{ void (*pages[])() = {{{runs}}}; pages[std::atoi(argv[1])](); }}\n"
    (tmp_path / "manual.cpp").write_text(source, encoding="utf-8")

    # A wheel has the headers that its library was built with.
    headers = [Path(cupola.__file__).parent / "include", ROOT / "include"]
    flags = ["-std=c++20", "-Werror=return-type", *(f"-I{folder}" for folder in headers), f"-L{BUILD}"]
    shell(shlex.join(["c++", *flags, "manual.cpp", "-lcupola", f"-Wl,-rpath,{BUILD}", "-o", "manual"]), tmp_path)
    for number, page in enumerate(found):
        folder = tmp_path / page.stem
        folder.mkdir()
        save_files(page, folder)
        shell(f"../manual {number}  # {page.name}", folder)
