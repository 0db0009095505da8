"""Writes the lists of hashes again, with uv, and one more for each release given.

common.txt has the packages that every release shares, and pylance-X.txt the rest of X's.
Pinned releases stay as they are. To move the shared ones on, delete common.txt first.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
COMMON = HERE / "common.txt"
COMPILE = """uv pip compile - --quiet --universal --only-binary :all:
    --generate-hashes --no-header --no-annotate""".split()  # noqa: SIM905


def entries(text: str) -> list[str]:
    """Each is a package's line with its lines of hashes."""
    return re.findall(r"^\S.*\n(?: .*\n)*", text, re.MULTILINE)


def pin(entry: str) -> str:
    return entry.split()[0]


def resolve(wanted: str, *kept: Path, python: str = "3.10") -> list[str]:
    constraints = [f"--constraint={path}" for path in kept if path.exists()]
    text = subprocess.check_output(
        [*COMPILE, f"--python-version={python}", *constraints], input=wanted, text=True
    )
    return entries(text)


def main() -> None:
    known = [path.stem.removeprefix("pylance-") for path in HERE.glob("pylance-*.txt")]
    releases = sorted({*known, *sys.argv[1:]}, key=lambda r: [int(n) for n in r.split(".")])
    newest = resolve(f"pylance=={releases[-1]}\nnumpy", COMMON)
    shared = [entry for entry in newest if "lance" not in pin(entry)]
    COMMON.write_text("".join(shared))
    shared_pins = {pin(entry) for entry in shared}
    for release in releases:
        path = HERE / f"pylance-{release}.txt"
        needed = resolve(f"pylance=={release}\nnumpy", COMMON, path)
        path.write_text("".join(entry for entry in needed if pin(entry) not in shared_pins))
    ray = HERE / "ray.txt"
    # The pinned Ray needs a package that has no release for Python 3.10.
    ray.write_text("".join(resolve("ray[client]", COMMON, ray, python="3.11")))


if __name__ == "__main__":
    main()
