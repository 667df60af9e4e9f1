"""The process that runs plug-ins for the coordinator, and reports what they register. See `plugin_discovery.py`."""

import json
import os
import sys
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from apitest.cases.names import PLUGIN_APIS
from apitest.core.errors import ApitestError
from apitest.core.modes import MODES
from apitest.plugins.alarm import alarm
from apitest.plugins.loading import load
from apitest.plugins.registry import ADDITIONS
from apitest.system.parent_death import die_with_pipe


def _inspect(files: list[str], seconds: float, record: Path) -> dict[str, Any]:
    limited = partial(alarm, seconds=seconds, record=record)
    try:
        load([], limited)
        for file in files:
            before = len(PLUGIN_APIS) + len(ADDITIONS)
            load([file], limited)
            if len(PLUGIN_APIS) + len(ADDITIONS) == before:
                print(f"apitest: the plug-in {file} registers nothing", file=sys.stderr, flush=True)
    except ApitestError as error:
        return {"error": str(error), "exit_status": error.exit_status}
    return {"apis": list(PLUGIN_APIS), "modes": {name: asdict(MODES[name]) for name in ADDITIONS}}


def main(seconds: str, record: str, report: str, *files: str) -> None:
    # The coordinator holds standard input open for as long as it lives.
    die_with_pipe(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # The user sees what Python prints as errors. What Paddle's C++ prints goes to the log, with standard output.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    os.dup2(1, 2)
    warnings.simplefilter("ignore")
    Path(report).write_text(json.dumps(_inspect(list(files), float(seconds), Path(record))))
    # Unloading the frameworks takes a second, and can hang with a custom device.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
