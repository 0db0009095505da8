"""Compare lancekeeper with lancedb's optimize() on a timer, and with a script on pylance.

Prints every figure against its target, and exits with 1 if one is missed. Linux only.
The first run makes a virtual environment and builds the base tables, all under .tools/.
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / ".tools" / "bench"
STANDALONE = sorted(path.stem for path in (ROOT / "bench" / "parts").glob("[a-z]*.py"))
PARTS = ["append", "upsert", "steady", "idle", "sweep", *STANDALONE]
USUAL = ["append", "upsert", "writers", "prune", "quiet"]


def parts(text: str) -> list[str]:
    chosen = text.split(",")
    for part in chosen:
        if part not in PARTS:
            raise argparse.ArgumentTypeError(f"no part {part!r}; choose from {','.join(PARTS)}")
    return chosen


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the lancekeeper to measure")
    parser.add_argument("--only", type=parts, default=USUAL, help=f"some of {','.join(PARTS)}")
    parser.add_argument(
        "--reuse", action="store_true", help="take the runs without lancekeeper from the last time"
    )
    parser.add_argument(
        "--quick", action="store_true", help="toy sizes: tests the harness, and judges no target"
    )
    args = parser.parse_args()
    if not (args.binary.is_file() and os.access(args.binary, os.X_OK)):
        parser.error(f"{args.binary} is not an executable file; `make bench` builds one")
    args.binary = args.binary.resolve()
    return args


def environment(requirements: str = "requirements.txt", name: str = "venv") -> Path:
    """Return an interpreter that has the requirements, installing them if they changed."""
    wanted, home = ROOT / "bench" / requirements, HOME / name
    python, installed = home / "bin" / "python", home / "requirements.txt"
    if not (python.exists() and installed.exists() and installed.read_text() == wanted.read_text()):
        print(f"installing lancedb in {home}", file=sys.stderr)
        venv.create(home, clear=True, with_pip=True)
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "-r", str(wanted)], check=True, stdout=sys.stderr)
        installed.write_text(wanted.read_text())
    return python


def main() -> None:
    args = arguments()
    if sys.platform != "linux":
        sys.exit("the benchmark reads /proc, so it runs on Linux only")
    try:
        python = environment()
        subprocess.run([args.binary, "engine", "install"], check=True, stdout=sys.stderr)
    except subprocess.CalledProcessError as error:
        sys.exit(f"setting up failed: {error}")
    command = [str(python), "-m", "bench", f"--binary={args.binary}", "--only", ",".join(args.only)]
    os.chdir(ROOT)
    os.execv(python, command + ["--quick"] * args.quick + ["--reuse"] * args.reuse)


if __name__ == "__main__":
    main()
