"""Move to new releases of NVIDIA's packages, and list what the bindings' annotations must then explain.

It rewrites the pins and the versions that Cupola reports, installs the wheels, and builds the bindings.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        sys.exit(f"{path} has nothing like {pattern}")
    path.write_text(text)


def move(root: Path, versions: dict[str, str]) -> None:
    """`versions` has one for cuda-bindings, whose first two numbers are CUDA's, and perhaps for the others."""
    project = root / "pyproject.toml"
    old = re.findall(r'"cuda-bindings==(\d+)\.(\d+)', project.read_text())[0]
    major, minor = versions["bindings"].split(".")[:2]
    if major != old[0]:
        sys.exit(f"CUDA {major} has other wheels and file names than CUDA {old[0]}: start with src/pathfinder")
    for name, version in versions.items():
        edit(project, rf'"cuda-{name}==[^"]+"', f'"cuda-{name}=={version}"')
        edit(root / "python/cupola" / name / "__init__.py", r'__version__ = "[^"]+"', f'__version__ = "{version}"')
    if minor == old[1]:
        return
    edit(project, rf"=={major}\.{old[1]}\.\*", f"=={major}.{minor}.*")
    # cuFile 1.15 came with CUDA 13.0.
    edit(project, r'"nvidia-cufile==1\.\d+\.\*"', f'"nvidia-cufile==1.{15 + int(minor)}.*"')
    number, old_number = (int(major) * 1000 + int(each) * 10 for each in (minor, old[1]))
    edit(root / "cmake/Headers.cmake", str(old_number), str(number))
    edit(root / "cmake/Headers.cmake", rf"CUDA {major}\.{old[1]}\b", f"CUDA {major}.{minor}")
    # Each release of CUDA 13 has brought a PTX version.
    added = "".join(f", {each}" for each in range(old_number + 10, number + 10, 10))
    edit(root / "python/cupola/bindings/utils.py", rf"{old_number}\)", f"{old_number}{added})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bindings", help="the version of cuda-bindings, such as 13.5.1")
    parser.add_argument("--core", help="that of cuda-core")
    parser.add_argument("--pathfinder", help="that of cuda-pathfinder")
    versions = {name: version for name, version in vars(parser.parse_args()).items() if version}
    for version in versions.values():
        if not re.fullmatch(r"\d+\.\d+\.\d+", version):
            parser.error(f"{version!r} is not three numbers")
    move(ROOT, versions)
    subprocess.run(["make", "configure"], cwd=ROOT, check=True)
    # Each library's list is wanted, so a failure must not stop the others.
    command = ["cmake", "--build", "build/dev", "--target", "_native", "--", "-k", "0"]
    build = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if to_review := re.findall(r"^\S*/(bindings/annotations/\w+\.toml: .*)", build.stdout, re.MULTILINE):
        sys.exit("\n".join(["Annotate these, and run this again:", *to_review]))
    if build.returncode:
        sys.exit(build.stdout)
    sys.exit(subprocess.run(["make", "test-python", "ARGS=tests/python/bindings"], cwd=ROOT, check=False).returncode)


if __name__ == "__main__":
    main()
