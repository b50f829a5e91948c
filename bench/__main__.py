"""Run the benchmarks, each in a process of its own, and print their tables."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from _chart import draw

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"


def without_targets(tables: str) -> str:
    """A table's last column may be the verdicts, which are for those who work on Cupola."""

    def cut(table: re.Match[str]) -> str:
        has_verdicts = table[0].partition("\n")[0].endswith("| Target |")
        return re.sub(r"[^|\n]*\|$", "", table[0], flags=re.MULTILINE) if has_verdicts else table[0]

    return re.sub(r"(?:^\|.*\n)+", cut, tables, flags=re.MULTILINE)


def with_tables(page: str, name: str, tables: str) -> str:
    """The page, with `tables` between the marks of benchmark `name`."""
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page, count = marked.subn(lambda match: f"{match[1]}{tables}\n{match[2]}", page)
    if count != 1:
        sys.exit(f"{PAGE} needs one pair of <!-- {name} --> and <!-- end -->")
    return page


def main() -> None:
    known = sorted(path.stem for path in HERE.glob("[!_]*.py"))
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of: {', '.join(known)}")
    parser.add_argument(
        "--write", action="store_true", help="put the tables in docs/performance.md, and draw its chart"
    )
    options = parser.parse_args()
    failed = []
    for name in options.names or known:
        if name not in known:
            parser.error(f"there is no benchmark {name!r}")
        run = subprocess.run([sys.executable, HERE / f"{name}.py"], stdout=subprocess.PIPE, text=True, check=False)
        print(run.stdout, flush=True)
        if run.returncode:
            failed.append(name)
        elif options.write:
            PAGE.write_text(with_tables(PAGE.read_text(), name, without_targets(run.stdout)))
            PAGE.with_suffix(".svg").write_text(draw(PAGE.read_text()))
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
