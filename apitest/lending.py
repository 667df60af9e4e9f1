"""Making this apitest importable by another interpreter, without installing it there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lend_apitest() -> Iterator[tuple[Path, dict[str, str]]]:
    """A scratch folder that holds the package, and an environment with that folder first on PYTHONPATH."""
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder:
        # Only the package is linked: its neighbours in site-packages may include another Paddle.
        Path(folder, "apitest").symlink_to(Path(__file__).resolve().parent)
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        yield Path(folder), {**os.environ, "PYTHONPATH": path}
