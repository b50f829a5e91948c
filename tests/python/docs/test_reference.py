"""The site builds with no warning, has every public name, and says something of each."""

import collections
import importlib
import inspect
import re
import types
from xml.etree import ElementTree

import pytest

from harness import ON_GPU, ROOT, run_python

pytestmark = pytest.mark.skipif(ON_GPU, reason="reads only the source")

MODULES = ["", ".cache", ".io", ".io.cufile", ".pathfinder", ".core"]
MODULES += [
    f".core.{name}" for name in ("checkpoint", "graph", "system", "system.typing", "texture", "typing", "utils")
]


def public_names():
    """Each module's exports, and their classes' own members."""
    for module in (importlib.import_module(f"cupola{name}") for name in MODULES):
        for name in module.__all__:
            if not isinstance(value := getattr(module, name), types.ModuleType):
                yield f"{module.__name__}.{name}", value
            for member, part in vars(value).items() if isinstance(value, type) else ():
                if member[0] != "_":
                    yield f"{module.__name__}.{name}.{member}", part


def undocumented_in_cpp(folder):
    """The classes and functions with no comment. Overloads may share one, and operators and constructors need none."""
    found = collections.defaultdict(bool)
    for path in folder.glob("*/xml/[cns]*.xml"):
        for compound in ElementTree.parse(path).iter("compounddef"):
            owner, has_text = compound.findtext("compoundname"), {}
            if compound.get("kind") not in ("class", "struct", "namespace") or compound.get("prot") == "private":
                continue
            functions = compound.iterfind(".//memberdef[@kind='function'][@prot='public']")
            for node in [*functions, *([compound] if compound.get("kind") != "namespace" else [])]:
                name = node.findtext("name") or ""
                text = "".join(
                    "".join(node.find(part).itertext()) for part in ("briefdescription", "detaileddescription")
                )
                is_exempt = name.startswith(("operator", "~")) or name == owner.rpartition("::")[2]
                has_text[name] = (
                    has_text.get(name) or bool(text.strip()) or is_exempt or node.find("reimplements") is not None
                )
            # Another folder may only declare the class.
            for name, is_documented in has_text.items():
                found[f"{owner}::{name}".removesuffix("::")] |= is_documented
    return sorted(name for name, is_documented in found.items() if not is_documented)


@pytest.mark.timeout(600)
def test_the_site_has_every_public_name_and_each_has_a_comment(tmp_path):
    run_python("-m", "sphinx", "-q", "--fail-on-warning", ROOT / "docs", tmp_path, timeout=580)
    pages = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("reference/*.html"))
    anchors = set(re.findall(r' id="([^"]+)"', pages))
    assert {"cupola.torch.op", "cupola.jax.call", *dict(public_names())} - anchors == set()

    # What starts in the first column of a header.
    declared = re.compile(r"^(?:(?:enum class|class|struct) (\w+)[^;\n]*\{|[\w:<>&*, ]+ (\w+)\()", re.MULTILINE)
    text = "".join(path.read_text() for path in ROOT.glob("include/cupola/*/*.hpp"))
    text = re.sub(r"namespace [\w:]*detail \{.*?\}  // namespace [\w:]*detail", "", text, flags=re.DOTALL)
    wanted = {kind or function for kind, function in (m.groups() for m in declared.finditer(text) if m[0][0] != " ")}
    assert {"Stream", "launch", "load_safetensors"} <= wanted
    assert wanted - set(re.findall(r'descname"><span class="n"><span class="pre">(\w+)', pages)) == set()
    assert undocumented_in_cpp(tmp_path / ".doctrees" / "doxygen") == []


def test_every_python_class_and_function_has_a_docstring():
    def text_of(value):
        value = getattr(value, "__func__", value)
        if overloads := getattr(getattr(value, "fget", value), "__nb_signature__", None):
            return any(doc for _, doc, _ in overloads) or (isinstance(value, property) and value.__doc__)
        return value.__doc__

    kinds = type, property, staticmethod, classmethod
    documented = [
        (name, text_of(value))
        for name, value in public_names()
        if isinstance(value, kinds) or inspect.isroutine(value) or hasattr(value, "__nb_signature__")
    ]
    assert len(documented) > 500 and [name for name, text in documented if not text] == []


def test_each_subpackage_comes_with_the_package():
    names = ["bindings", "cache", "core", "io", "pathfinder"]
    result = run_python(code=f"import cupola; print(*(getattr(cupola, name).__name__ for name in {names}))")
    assert result.stdout.split() == [f"cupola.{name}" for name in names]
