"""The old home of two names that `cli/repro.py` imports."""

from apitest.system.messages import say
from apitest.workflows.in_build import continue_in_build

__all__ = ["continue_in_build", "say"]
