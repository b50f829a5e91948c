"""Pictures of graphs for notebooks, drawn by Graphviz."""

import subprocess

from cupola._core import Graph, GraphBuilder, GraphDefinition

# Past this a picture tells nothing, and laying it out could hold a notebook up.
_MOST_LINES = 4000
_SECONDS = 10


def render(graph: Graph | GraphBuilder | GraphDefinition) -> str | None:
    """An SVG, or None, which makes a notebook show the repr: without Graphviz, or for a huge or unfinished graph."""
    try:
        dot = graph.to_dot()
        if dot.count("\n") > _MOST_LINES:
            return None
        return subprocess.run(
            ["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8", timeout=_SECONDS, check=True
        ).stdout
    except (RuntimeError, OSError, subprocess.SubprocessError):
        return None
