"""The benchmarks' results, as the Markdown tables of docs/performance.md."""

from collections.abc import Callable, Mapping

Medians = Mapping[str, float]


def format_time(seconds: float) -> str:
    for unit, scale in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if abs(seconds) >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{3 if 1 <= ratio < 1.1 or ratio < 0.1 else 2 if ratio < 10 else 0}f}"


def verdict(what: str, value: float, *, most: float | None = None, least: float | None = None) -> str:
    met = (most is None or value <= most) and (least is None or value >= least)
    goal = f"≥ {least:g}" if most is None else f"≤ {most:g}"
    return f"{what} {format_ratio(value)} {goal}" if met else f"**{what} {format_ratio(value)}, not {goal}**"


def ratio(medians: Medians, name: str) -> float:
    """A contender's time against the first one's."""
    return medians[name] / next(iter(medians.values()))


def level_with(medians: Medians, theirs: str) -> str:
    """The verdict on a call that may be at most 5% slower than CUDA Python's."""
    return verdict(f"Of {theirs}", medians["Cupola"] / medians[theirs], most=1.05)


class Table:
    """A row for each case and a column for each contender. A cell has the median, and its ratio to the row's first."""

    def __init__(self, title: str, show: Callable[[float], str] = format_time) -> None:
        self.title, self.show = title, show
        self.rows: dict[str, dict[str, str]] = {}

    def add(self, case: str, medians: Medians, *verdicts: str) -> None:
        first, *others = medians
        self.rows[case] = {first: self.show(medians[first])}
        for name in others:
            self.rows[case][name] = f"{self.show(medians[name])} ({format_ratio(ratio(medians, name))}x)"
        if verdicts:
            self.rows[case]["Target"] = "; ".join(verdicts)

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        columns = sorted(dict.fromkeys(name for row in self.rows.values() for name in row), key="Target".__eq__)
        print(f"\n| {' | '.join([self.title, *columns])} |\n|{'---|' * (len(columns) + 1)}")
        for case, row in self.rows.items():
            print(f"| {' | '.join([case, *(row.get(name, '') for name in columns)])} |", flush=True)
