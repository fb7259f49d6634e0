"""Runs benchmarks one after another: all that need no input of yours, or those named."""

import pkgutil
import subprocess
import sys
from pathlib import Path

NEED_INPUT = {"suite"}
found = [
    module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"
]
failed = []
for name in sys.argv[1:] or [name for name in found if name not in NEED_INPUT]:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
