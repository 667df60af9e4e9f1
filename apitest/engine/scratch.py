"""The folder for workers' journals and temporary files."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "apitest-workers-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is locked while in use, so that a later run can tell, and remove, one whose coordinator was killed."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(other):
            if other.stat().st_uid == os.getuid():
                shutil.rmtree(other)
    with ExitStack() as cleanup:
        unlocked = Path(tempfile.mkdtemp(prefix="apitest-"))
        cleanup.enter_context(_locked(unlocked))
        folder = unlocked.rename(unlocked.with_name(unlocked.name.replace("apitest-", _PREFIX, 1)))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)
