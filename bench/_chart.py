"""Draws the chart of docs/performance.md from that page's own tables."""

import html
import re

CASES = [
    "First CUB result",
    "Launch, buffers",
    "Launch, torch tensors",
    "Launch, CuPy arrays",
    "The host's time, 100 launches",
    "Allocate and free",
    "Record a new event",
    "Capture and drop 100 launches",
    "Launch a graph of 1 kernel",
]
PANEL, LABEL, LONGEST_BAR, LINE, GAP = 460, 130, 200, 19, 40
GREY, GREEN, BLUE = "#9aa0a6", "#2e7d32", "#7c9cc4"
CELL = re.compile(r"[\d.]+ \w+(?: \(([\d.]+)x\))?")

Bars = list[tuple[str, str, float]]


def read_cases(page: str) -> dict[str, Bars]:
    """Each row's contenders, with their cells and their ratios to the first."""
    cases: dict[str, Bars] = {}
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        (_, *names), _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in table.splitlines())
        for case, *cells in rows:
            matches = zip(names, map(CELL.fullmatch, cells), strict=True)
            cases[case] = [(name, match[0], float(match[1] or 1)) for name, match in matches if match]
    return cases


def panel(case: str, bars: Bars) -> str:
    scale = LONGEST_BAR / max(ratio for _, _, ratio in bars)
    parts = [f'<text font-weight="bold">{html.escape(case)}</text>']
    for line, (name, cell, ratio) in enumerate(bars, 1):
        y, width = line * LINE, round(ratio * scale)
        colour = GREY if line == 1 else GREEN if "cupola" in name.lower() else BLUE
        parts += [
            f'<text x="{LABEL - 8}" y="{y}" text-anchor="end">{html.escape(name.replace("`", ""))}</text>',
            f'<rect x="{LABEL}" y="{y - 12}" width="{width}" height="15" fill="{colour}"/>',
            f'<text x="{LABEL + width + 6}" y="{y}">{cell}</text>',
        ]
    return "\n".join(parts)


def draw(page: str) -> str:
    measured = read_cases(page)
    cases = [case for case in CASES if case in measured]
    groups, top = [], GAP * 3 // 4
    for start in range(0, len(cases), 2):
        pair = cases[start : start + 2]
        for column, case in enumerate(pair):
            groups.append(
                f'<g transform="translate({16 + column * PANEL} {top})">\n{panel(case, measured[case])}\n</g>'
            )
        top += LINE * max(len(measured[case]) for case in pair) + GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * PANEL + 16} {top - GAP // 2}" '
            'font-family="sans-serif" font-size="12" fill="#202124">',
            '<rect width="100%" height="100%" fill="white"/>',
            *groups,
            "</svg>\n",
        ]
    )
