"""Every benchmark, each in a process of its own: python -m benchmarks [NAME ...]"""

import subprocess
import sys

NAMES = (
    "knn",
    "search",
    "commands",
    "features",
    "linear",
    "trees",
    "racing",
    "diagnostics",
    "refit",
    "loading",
    "inference",
    "report",
    "decisions",
    "kills",
    "coverage",
)

for name in sys.argv[1:] or NAMES:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
