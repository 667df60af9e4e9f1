"""Teaching a process that loads no framework the APIs and modes that plug-ins add."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from apitest.cases import names
from apitest.errors import Exit, IncompleteError, UsageError
from apitest.plugins.loading import installed
from apitest.settings import MODES, ModeTraits

_LOG_SHOWN = 2000


def learn(files: Iterable[str | Path]) -> None:
    """After this, cases can name the plug-ins' APIs, `MODES` has their modes, and their operators are compiled."""
    _learn(tuple(dict.fromkeys(os.path.abspath(file) for file in files)))


@cache
def _learn(files: tuple[str, ...]) -> None:
    if missing := [file for file in files if not os.path.isfile(file)]:
        raise UsageError(f"--plugin {missing[0]}: no such file")
    if not files and not installed():
        return
    report = _ask_helper(files)
    if "error" in report:
        raise (UsageError if report["exit_status"] == Exit.USAGE else IncompleteError)(report["error"])
    for api in report["apis"]:
        names.allow(api)
    for name, traits in report["modes"].items():
        MODES[name] = ModeTraits(**traits | {"requirements": tuple(traits["requirements"])})


def _ask_helper(files: tuple[str, ...]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder, open(Path(folder, "log"), "w+b") as log:
        report = Path(folder, "report.json")
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        helper = subprocess.Popen(
            [sys.executable, "-m", "apitest.plugins.helper", report, *files],
            stdin=subprocess.DEVNULL,
            stdout=log,
            env={**os.environ, "PYTHONPATH": path, "PYTHONSAFEPATH": "1"},
            start_new_session=True,
        )
        try:
            status = helper.wait()
        finally:
            # With any compiler that it started.
            with suppress(ProcessLookupError):
                os.killpg(helper.pid, signal.SIGKILL)
            helper.wait()
        if not report.exists():
            log.seek(0)
            output = log.read()[-_LOG_SHOWN:].decode(errors="replace")
            raise IncompleteError(f"the process that loads the plug-ins ended with status {status}\n{output}".strip())
        answer: dict[str, Any] = json.loads(report.read_text())
        return answer
