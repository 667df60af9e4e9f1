"""The process that runs plug-ins for the coordinator, and reports what they register. See `learning.py`."""

import json
import os
import sys
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from apitest.cases.names import PLUGIN_APIS
from apitest.errors import ApitestError
from apitest.plugins.loading import load
from apitest.plugins.registry import ADDITIONS
from apitest.settings import MODES


def _survey(files: list[str]) -> dict[str, Any]:
    try:
        load([])
        for file in files:
            before = len(PLUGIN_APIS) + len(ADDITIONS)
            load([file])
            if len(PLUGIN_APIS) + len(ADDITIONS) == before:
                print(f"apitest: the plug-in {file} registers nothing", file=sys.stderr, flush=True)
    except ApitestError as error:
        return {"error": str(error), "exit_status": error.exit_status}
    return {"apis": list(PLUGIN_APIS), "modes": {name: asdict(MODES[name]) for name in ADDITIONS}}


def main(report: str, *files: str) -> None:
    # The user sees what Python prints as errors. What Paddle's C++ prints goes to the log, with standard output.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    os.dup2(1, 2)
    warnings.simplefilter("ignore")
    Path(report).write_text(json.dumps(_survey(list(files))))
    # Unloading the frameworks takes a second, and can hang with a custom device.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
