"""Write the API reference as HTML. It fails where a public class or function has no doc comment."""

import argparse
import sys
from pathlib import Path

from . import cpp, model, python, site

parser = argparse.ArgumentParser(prog="python -m tools.reference", description=__doc__)
parser.add_argument("folder", type=Path, help="where to write it")
folder = parser.parse_args().folder

pages = python.read() + cpp.read(Path(__file__).parents[2] / "include")
site.write(pages, folder)
print(f"The reference is in {folder / 'index.html'}")
sys.exit("\n".join(f"{name} has no doc comment" for name in model.undocumented(pages)) or 0)
