"""Installs a build's Paddle, torch or both into this interpreter: for the tests, for mypy and for an image."""

import argparse
import sys
from pathlib import Path

from apitest.builds.install import install_paddle, install_torch
from apitest.builds.lookup import DEFAULT_BUILD, resolve_build
from apitest.builds.schema import load_matrix

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--build", default=DEFAULT_BUILD)
parser.add_argument("frameworks", nargs="+", choices=["paddle", "torch"])
arguments = parser.parse_args()

build, python = resolve_build(arguments.build, load_matrix()), Path(sys.executable)
if "paddle" in arguments.frameworks:
    install_paddle(build, python)
if "torch" in arguments.frameworks:
    install_torch(build, python)
