"""Sphinx's settings. `make docs` builds the manual into build/docs."""

import inspect
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import sphinx.util.inspect
from sphinx.util.docutils import SphinxDirective

import cupola.io.cufile

ROOT = Path(__file__).parent.parent
HEADERS = ROOT / "include" / "cupola"

project = "Cupola"
release = cupola.__version__
copyright = "the Cupola authors. Cupola is independent of NVIDIA"
extensions = ["myst_parser", "breathe", "sphinx.ext.autodoc", "sphinx_copybutton"]
html_theme = "furo"
html_title = f"Cupola {release}"
html_show_sourcelink = False
myst_heading_anchors = 3
default_role = "code"
copybutton_exclude = ".gp, .go"
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
python_use_unqualified_type_names = True
# Each header opens the namespace again. A bare "Device" links to the first of the two, which is the one meant.
suppress_warnings = ["duplicate_declaration.cpp", "ref.python"]

autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "inherited-members": "object, BaseException, str, int, tuple, Enum, Generic, Protocol, Future, "
    "Mapping, MutableMapping, Set, MutableSet, Buffer, GraphNode, StridedMemoryView",
}
autodoc_mock_imports = ["torch", "jax"]
autoclass_content = "both"
autodoc_typehints = "signature"
autodoc_inherit_docstrings = False

breathe_projects: dict[str, str] = {}
breathe_use_project_refids = True
breathe_default_members = ("members", "undoc-members")
breathe_show_include = False


def run_doxygen(app: Any, config: Any) -> None:
    """Breathe finds a header by its bare name, which two folders may share. So each folder is a project."""
    for folder in HEADERS, *filter(Path.is_dir, HEADERS.iterdir()):
        output = Path(app.doctreedir, "doxygen", folder.name)
        output.mkdir(parents=True, exist_ok=True)
        variables = os.environ | {"FOLDER": str(folder), "OUTPUT": str(output)}
        subprocess.run(["doxygen", "docs/Doxyfile"], cwd=ROOT, env=variables, check=True)
        config.breathe_projects[folder.name] = str(output / "xml")


def signature(
    app: Any, what: str, name: str, value: Any, options: Any, arguments: str | None, result: str | None
) -> Any:
    """nanobind keeps signatures as text. A constructor that takes `*args` only raises."""
    if arguments is None:
        return None
    if inspect.isclass(value):
        arguments, result = "" if "*args, **kwargs" in arguments else arguments, None
    return re.sub(r"^\((self|cls)\b(: \w+)?(, /)?(, )?", "(", arguments), result


def keep_lines(app: Any, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Docstrings are plain text, in which a star is no markup."""
    if what == "module":
        return
    for index, line in enumerate(lines):
        parts = line.split("`")
        parts[::2] = [part.replace("*", r"\*").replace("|", r"\|") for part in parts[::2]]
        lines[index] = "`".join(parts)
    if inspect.isclass(value) and name.endswith(("ProgramOptions", "LinkerOptions")):
        lines[2:] = [f"- `{line.replace(': ', '`: ', 1)}" if line else "" for line in lines[2:]]


class Headers(SphinxDirective):
    """`cupola-headers:: folder ...` gives a section for each header of those folders."""

    required_arguments, final_argument_whitespace = 1, True

    def run(self) -> Any:
        text = ""
        for folder in self.arguments[0].split():
            for header in sorted((HEADERS / folder).glob("*.hpp")):
                if "namespace cupola" in header.read_text(encoding="utf-8") and header.name != "hash.hpp":
                    name = header.relative_to(ROOT / "include")
                    text += f"{name}\n{'-' * len(str(name))}\n\n"
                    text += f".. doxygenfile:: {header.name}\n   :project: {header.parent.name}\n\n"
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def setup(app: Any) -> None:
    app.add_directive("cupola-headers", Headers)
    app.connect("config-inited", run_doxygen)
    # autodoc would take nanobind's functions for data.
    for name in "isbuiltin", "isroutine":
        test = getattr(sphinx.util.inspect, name)
        setattr(sphinx.util.inspect, name, lambda value, test=test: type(value).__name__ == "nb_func" or test(value))
    # It would also show these as bare aliases, since the extension module has longer names for them.
    for name in vars(cupola.io.cufile)["__all__"]:
        if inspect.isclass(kind := getattr(cupola.io.cufile, name)):
            kind.__name__ = kind.__qualname__ = name
    app.connect("autodoc-process-signature", signature)
    app.connect("autodoc-process-docstring", keep_lines)
