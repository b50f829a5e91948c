"""Says why a call of a native function fits none of its signatures."""

import ast
import re
from typing import Any


def _misfit(parameters: ast.arguments, count: int, keywords: tuple[str, ...]) -> str | None:
    positional = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
    keyword_only = {
        each.arg: default for each, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
    }
    named = [*(each.arg for each in parameters.args if each.arg != "self"), *keyword_only]
    for keyword in keywords:
        if keyword not in named and not parameters.kwarg:
            return f"got an unexpected keyword argument {keyword!r}; it has {', '.join(named) or 'none'}"
        if keyword in positional[:count]:
            return f"got multiple values for argument {keyword!r}"
    if count > len(positional) and not parameters.vararg:
        implicit = positional[:1] == ["self"]
        most = len(positional) - implicit
        advice = f"; give {', '.join(keyword_only)} by keyword" if keyword_only else ""
        return f"takes at most {most} positional argument{'s' * (most != 1)}, got {count - implicit}{advice}"
    for name in positional[count : len(positional) - len(parameters.defaults)]:
        if name not in keywords:
            return f"is missing the required argument {name!r}"
    for name, default in keyword_only.items():
        if default is None and name not in keywords:
            return f"needs keyword-only argument {name}"
    return None


def misfit(function: Any, count: int, keywords: tuple[str, ...]) -> str | None:
    """What is wrong with `count` positional arguments and these keywords; None where only their types can be."""
    causes = []
    for signature, *_ in function.__nb_signature__:
        # nanobind writes a default as a backslash and its number.
        (definition,) = ast.parse(re.sub(r"\\=?\d+", "...", signature) + ": ...").body
        assert isinstance(definition, ast.FunctionDef)
        causes.append(_misfit(definition.args, count, keywords))
    return f"{function.__qualname__.removesuffix('.__init__')}() {causes[0]}" if all(causes) else None
