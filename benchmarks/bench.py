"""Runs a benchmark of this folder by name, with its own arguments. With no name, it runs `speed`."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("*.py") if path.stem not in ("bench", "floor"))

arguments = sys.argv[1:]
name = arguments.pop(0).replace("-", "_") if arguments and not arguments[0].startswith("-") else "speed"
if name not in NAMES:
    sys.exit(f"there is no benchmark {name}; choose from {', '.join(NAMES)}")
sys.exit(subprocess.run([sys.executable, HERE / f"{name}.py", *arguments]).returncode)
