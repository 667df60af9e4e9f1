"""Installs the release build's `paddle`, `torch` or both into this interpreter, for the tests and for mypy."""

import sys
from pathlib import Path

from apitest.matrix.builds import DEFAULT_BUILD, resolve_build
from apitest.matrix.install import install_paddle, install_torch
from apitest.matrix.schema import load_matrix

build, python = resolve_build(DEFAULT_BUILD, load_matrix()), Path(sys.executable)
if "paddle" in sys.argv:
    install_paddle(build, python)
if "torch" in sys.argv:
    install_torch(build, python, print)
