"""The folder for workers' journals and temporary files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from apitest.system.folder_lock import locked

_PREFIX = "apitest-workers-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It is locked while in use, so that a later run can tell, and remove, one whose coordinator was killed."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), locked(other, follow_link=False):
            if other.stat().st_uid == os.getuid():
                shutil.rmtree(other)
    with ExitStack() as cleanup:
        unlocked = Path(tempfile.mkdtemp(prefix="apitest-"))
        cleanup.enter_context(locked(unlocked, follow_link=False))
        folder = unlocked.rename(unlocked.with_name(unlocked.name.replace("apitest-", _PREFIX, 1)))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
