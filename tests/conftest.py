import os
import signal

import pytest

# As in a worker; it must be set before either framework loads.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def plant(monkeypatch):
    """`plant("paddle.abs", lambda real, x: real(x) * 2)` puts a fault into a real Paddle API for one test."""
    from apitest.backends.paddle.functions import resolve

    def planter(api, faulty):
        real = resolve(api)
        monkeypatch.setattr(api, lambda *args, **kwargs: faulty(real, *args, **kwargs))

    return planter
