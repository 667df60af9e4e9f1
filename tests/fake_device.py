"""A real custom device for tests, compiled from the fake one whose header Paddle ships.

Its kernels take float16, float32 and float64. Any other operator falls back to the CPU.

| Kernel | Behaviour |
|---|---|
| `tanh`, `cast`, `matmul` of plain matrices | right, forward and backward |
| `sin` | wrong values |
| `exp` | wrong gradient |
| `cos` | right, but its gradient falls back |
| `atan` | right, but its last bit changes from run to run |

Copies to a card fail while the folder `$FAKE_DEVICE_LOST` holds a file named after its number.
"""

import importlib.util
import multiprocessing
import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import xxhash
from filelock import FileLock

NAME = "FakeCPU"
_SOURCE = Path(__file__).with_suffix(".cc")


def environment(cards=1):
    """The variables under which Paddle finds the device, for `--device FakeCPU`."""
    return {"CUSTOM_DEVICE_ROOT": str(_compiled()), "FAKE_DEVICE_CARDS": str(cards)}


@contextmanager
def process_with_device(log):
    """Gives `call(function, ...)`, which runs in a process whose Paddle has two cards and is pinned to the second."""
    variables = environment(cards=2) | {f"FLAGS_selected_{NAME}s": "1"}
    with multiprocessing.get_context("spawn").Pool(1, _start, (variables, log)) as pool:
        yield lambda function, *args, **kwargs: pool.apply_async(function, args, kwargs).get(timeout=400)


def _start(variables, log):
    os.environ.update(variables)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)


def prepare_and_check(text, variation="plain", flags=None, **settings):
    """As a worker does it. `flags` are set after the worker's own."""
    from apitest.core.settings import Settings
    from apitest.modes.loading import prepare
    from tests.support import check

    settings = {"device": NAME, **settings}
    prepare(Settings(**settings))
    if flags:
        importlib.import_module("paddle").set_flags(flags)
    return check(text, variation, **settings)


@cache
def _compiled():
    paddle = Path(importlib.util.find_spec("paddle").origin).parent
    key = xxhash.xxh3_64_hexdigest(_SOURCE.read_bytes() + bytes(paddle) + (paddle / "version/__init__.py").read_bytes())
    folder = Path(tempfile.gettempdir(), f"apitest-fake-device-{key}")
    folder.mkdir(exist_ok=True)
    library = folder / "libfake_device.so"
    with FileLock(folder / "lock"):
        if not library.exists():
            kernels = [*paddle.glob("libs/libphi*.so"), paddle / "base/libpaddle.so"]
            # Paddle has its own copy of the header's globals, which would otherwise be destroyed twice.
            flags = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{paddle / 'include'}"]
            subprocess.run(["g++", *flags, _SOURCE, *kernels, "-o", folder / "partial"], check=True)
            (folder / "partial").rename(library)
    return folder
