"""Where apitest keeps what is slow to make: builds' environments and compiled operators."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("APITEST_CACHE") or platformdirs.user_cache_dir("apitest")).absolute()
