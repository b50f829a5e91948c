"""Runs those of numba-cuda's own cudapy tests that pass on a real GPU on the emulator, and lists the rest by cause."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

PASSING = Path(__file__).with_name("passing.txt")
EMULATED = ["-m", "cupola", "run", "--emulate", "-m", "pytest", "-pcupola._pytest_plugin", "--cupola-emulate"]


def passing():
    return [line for line in PASSING.read_text().splitlines() if not line.startswith("#")]


def run(command, names=None, workers=0, folder=None):
    """For each test that ran: why it failed, or "" if it passed. Without `names`, all run."""
    package = "numba.cuda.tests.cudapy"
    modules = sorted({f"{package}.{name.partition('.')[0]}" for name in names}) if names else [package]
    options = ["--import-mode=importlib", "--rootdir=/", "-pno:cacheprovider", "-pemulator.numba_cuda.plugin", "-q"]
    options += ["--continue-on-collection-errors", "--tb=short", "--timeout=600", f"-n{workers}", "--dist=worksteal"]
    paths = [str(Path(__file__).parents[2]), *map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(folder or temporary)
        if names:
            (folder / "chosen.json").write_text(json.dumps(names))
        (folder / "outcomes.log").write_text("")
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        subprocess.run([sys.executable, *command, *options, "--pyargs", *modules], cwd=folder, env=environment)
        causes = {}
        for name, cause, _ in map(json.loads, (folder / "outcomes.log").read_text().splitlines()):
            causes[name] = causes.get(name) or cause
    return causes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the tests with one of these in their names")
    parser.add_argument("--record", action="store_true", help="on a real GPU, write the list of those that pass there")
    parser.add_argument("--folder", help="where to work, and leave the log of outcomes")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.record:
        causes = run(["-m", "pytest"], None, options.workers, options.folder)
        title = f"# The cudapy tests of numba-cuda {version('numba-cuda')} that pass on a GPU, with NVIDIA's packages."
        PASSING.write_text("\n".join([title, *sorted(name for name, cause in causes.items() if not cause), ""]))
        return
    names = [name for name in passing() if any(word in name for word in options.words or [""])]
    causes = run(EMULATED, names, options.workers, options.folder)
    by_cause = defaultdict(list)
    for name in names:
        by_cause[causes.get(name, "did not run").partition("\n")[0][:160]].append(name)
    passed = len(by_cause.pop("", []))
    for cause, failed in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        print(f"\n{len(failed)}: {cause}", *failed, sep="\n    ")
    print(f"\n{passed} of the {len(names)} tests that pass on a GPU pass on the emulator")
    sys.exit(passed < 0.95 * len(names))


if __name__ == "__main__":
    main()
