"""The API reference builds, has every public name, and says something of each."""

import html
import importlib
import re
import textwrap
import types

import pytest

from harness import ON_GPU, ROOT, run_python

pytestmark = pytest.mark.skipif(ON_GPU, reason="reads only the source")

MODULES = ["", ".cache", ".io", ".io.cufile", ".pathfinder", ".core"]
MODULES += [
    f".core.{name}" for name in ("checkpoint", "graph", "system", "system.typing", "texture", "typing", "utils")
]


@pytest.fixture
def reference(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"tools.reference.{name}")


def test_it_has_every_public_name_and_each_has_a_comment(tmp_path):
    # It fails, naming them, where comments are missing.
    run_python("-m", "tools.reference", tmp_path, cwd=ROOT)
    pages = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.glob("*.html")}
    ids = {name: set(re.findall(r' id="([^"]+)"', text)) for name, text in pages.items()}
    names = {html.unescape(name) for found in ids.values() for name in found}

    expected = set()
    for module in (importlib.import_module(f"cupola{name}") for name in MODULES):
        for name in module.__all__:
            if not isinstance(value := getattr(module, name), types.ModuleType):
                expected.add(f"{module.__name__}.{name}")
            if isinstance(value, type):
                expected |= {f"{module.__name__}.{name}.{member}" for member in vars(value) if member[0] != "_"}
    assert expected - names == set()

    # Read without libclang: what starts in the first column of a header.
    declared = re.compile(r"^(?:(?:enum class|class|struct) (\w+)[^;\n]*\{|[\w:<>&*, ]+ (\w+)\()", re.MULTILINE)
    text = "".join(path.read_text() for path in ROOT.glob("include/cupola/**/*.hpp"))
    text = re.sub(r"namespace [\w:]*detail \{.*?\}  // namespace [\w:]*detail", "", text, flags=re.DOTALL)
    wanted = {kind or function for kind, function in (m.groups() for m in declared.finditer(text) if m[0][0] != " ")}
    assert {"Stream", "launch", "load_safetensors"} <= wanted
    assert wanted - {name.rpartition("::")[2] for name in names} == set()

    for name, text in pages.items():
        for page, anchor in re.findall(r'<a href="([^"#]*)#([^"]+)"', text):
            assert anchor in ids[page or name]


def test_each_subpackage_comes_with_the_package():
    names = ["bindings", "cache", "core", "io", "pathfinder"]
    result = run_python(code=f"import cupola; print(*(getattr(cupola, name).__name__ for name in {names}))")
    assert result.stdout.split() == [f"cupola.{name}" for name in names]


def test_a_missing_docstring_is_noticed(reference, monkeypatch):
    monkeypatch.setattr(importlib.import_module("cupola.cache").clear, "__doc__", None)
    assert reference("model").undocumented(reference("python").read()) == ["cupola.cache.clear"]


def test_what_a_header_must_document(reference, tmp_path):
    header = tmp_path / "cupola" / "runtime" / "thing.hpp"
    header.parent.mkdir(parents=True)
    header.write_text(
        textwrap.dedent("""
        namespace cupola {
        namespace detail { void helper(); }
        class Later;
        struct Bare { int field; };
        /// A thing,
        /// in two lines.
        class Thing {
         public:
          Thing() = default;
          /// Both overloads.
          int get(int index = 0) const { return index; }
          int get(char letter) const;
          void forgotten();
         private:
          void hidden();
        };
        }
        """)
    )
    pages = reference("cpp").read(tmp_path)
    assert reference("model").undocumented(pages) == ["cupola::Bare", "cupola::Thing::forgotten"]
    thing = pages[0].entries[1]
    assert (thing.signatures, thing.doc) == (["class Thing"], "A thing, in two lines.")
    assert thing.members[1].signatures == ["int get(int index = 0) const", "int get(char letter) const"]
