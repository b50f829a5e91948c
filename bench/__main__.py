"""Run the benchmarks named on the command line, or all of them, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

here = Path(__file__).parent
names = sys.argv[1:] or sorted(path.stem for path in here.glob("[!_]*.py"))
failed = [name for name in names if subprocess.run([sys.executable, here / f"{name}.py"], check=False).returncode]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
