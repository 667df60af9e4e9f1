"""Running the real `apitest` command, and making run folders without it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from apitest.core.result import Result
from apitest.core.status import Status
from apitest.results.old_messages import parse_message
from apitest.results.provenance import Provenance
from apitest.results.store import read_store, write_store

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "apitest"]


def apitest(*arguments, env=None, stdin=None, cwd=ROOT):
    command = [*COMMAND, *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=environment, input=stdin, cwd=cwd, timeout=400)


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def stored(folder):
    with read_store(folder) as store:
        return {result.case: result for result in store.results()}


def case_file(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def unary(api, length=3):
    return f'paddle.{api}(Tensor([{length}],"float32"), )'


def result(case, status, mode="accuracy", message="", **fields):
    """`message` is read as one of format 1 is."""
    words = {"remark": message} if status == "pass" else {"reason": parse_message(Status(status), message)}
    return Result(case, case.partition("(")[0], mode, "plain", Status(status), **words | fields)


def make_run(folder, results, **changes):
    facts = {"paddle": "3.3.1", "paddle_commit": "abc", "torch": "2.13.0", "numpy": "2.2.6", "python": "3.11.7"}
    facts |= {"apitest": "0.1.0", "device": "cpu", "hardware": "x86", "flags": {}, "seed": 0}
    with write_store(folder) as store:
        store.set_provenance(Provenance(**{**facts, "parts": {"accuracy": True}, **changes}))
        store.add(results)
    return folder
