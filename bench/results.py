"""Everything that a run measured, and the machine it ran on."""

import json
import os
import platform
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import lancedb
import psutil

from bench.idle import Idle
from bench.live import Figures
from bench.steady import Steady
from bench.sweep import Sweep


@dataclass
class Results:
    setting: dict[str, str]
    # Arms by name, under "append" and "upsert".
    workloads: dict[str, dict[str, Figures]] = field(default_factory=dict)
    steady: Steady | None = None
    idle: Idle | None = None
    sweep: dict[str, Sweep] = field(default_factory=dict)


def setting(binary: Path, scratch: Path) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    mounts = [m for m in psutil.disk_partitions(all=True) if scratch.is_relative_to(m.mountpoint)]
    filesystem = max(mounts, key=lambda mount: len(mount.mountpoint)).fstype
    version = subprocess.check_output([binary, "--version"], text=True).strip()
    engine = json.loads(subprocess.check_output([binary, "engine", "info", "--json"]))
    return {
        "hardware": f"{len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {filesystem}, "
        f"Linux {platform.release()}",
        "software": f"{version}, pylance {engine['lance']}, lancedb {lancedb.__version__}, "
        f"Python {platform.python_version()}",
        "load average at the start": f"{os.getloadavg()[0]:.2f}",
    }
