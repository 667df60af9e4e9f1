"""Making this apitest importable by another interpreter, without installing it there."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# A script, since `python -m` would put the working directory on the path.
LAUNCHER = 'from apitest.__main__ import main\n\nif __name__ == "__main__":\n    main()\n'


@contextmanager
def importable_apitest(variables: Mapping[str, str] | None = None) -> Iterator[tuple[Path, dict[str, str]]]:
    """A scratch folder that holds the package, and an environment with that folder first on PYTHONPATH."""
    with tempfile.TemporaryDirectory(prefix="apitest-") as folder:
        # Only the package is linked: its neighbours in site-packages may include another Paddle.
        Path(folder, "apitest").symlink_to(Path(__file__).resolve().parents[1])
        environment = {**os.environ, **(variables or {})}
        path = os.pathsep.join(filter(None, [folder, environment.get("PYTHONPATH")]))
        yield Path(folder), {**environment, "PYTHONPATH": path}
