"""The builds to search, oldest first."""

import re
from dataclasses import replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from apitest.builds.lookup import Build, nightly_builds
from apitest.builds.schema import Catalog
from apitest.core.errors import UsageError
from apitest.workflows.in_build import builds_for
from apitest.workflows.run_options import RunOptions


def named_builds(specs: list[str], catalog: Catalog, chosen: RunOptions) -> list[Build]:
    every: list[str] = []
    for spec in specs:
        is_folder = Path(spec).is_dir() and not Path(spec, "bin", "python").exists() and spec not in catalog.builds
        wheels = _wheels_in(Path(spec)) if is_folder else []
        if is_folder and not wheels and not spec[0].isdigit():
            raise UsageError(f"{spec} holds no wheel of Paddle")
        every += map(str, wheels) if wheels else [spec]
    every = list(dict.fromkeys(every))
    builds = builds_for(every, catalog, chosen)
    for position, spec in enumerate(every):
        # Wheels and interpreters may share a name, so they go by their paths.
        if "/" in spec or spec.endswith(".whl"):
            builds[position] = replace(builds[position], name=spec)
    are_versions = all(build.version == build.name for build in builds)
    return sorted(builds, key=lambda build: Version(build.name)) if are_versions else builds


def nightlies_between(
    catalog: Catalog, chosen: RunOptions, index: str | None, since: str | None, until: str | None
) -> list[Build]:
    first, last = _date("--since", since or "0001-01-01"), _date("--until", until or "9999-12-31")
    # A nightly's date is its version's last part. Two lines of development may share an index, so dates set the order.
    dated = [(build.name.partition(".dev")[2][:8], build) for build in nightly_builds(catalog, chosen.device, index)]
    dated.sort(key=lambda pair: pair[0])
    return [build.for_mode(chosen.mode) for date, build in dated if not (since or until) or first <= date <= last]


def _date(flag: str, text: str) -> str:
    if not re.fullmatch(r"\d{4}-?(0[1-9]|1[012])-?(0[1-9]|[12]\d|3[01])", text):
        raise UsageError(f"{flag} takes a date such as 2026-03-01, not {text!r}")
    return text.replace("-", "")


def _wheels_in(folder: Path) -> list[Path]:
    """Paddle's wheels at any depth, by version. Builds from source all have one version, and go by their times."""
    found: list[tuple[Version, int, Path]] = []
    for path in folder.rglob("paddlepaddle*.whl"):
        try:
            found.append((parse_wheel_filename(path.name)[1], path.stat().st_mtime_ns, path))
        except InvalidWheelFilename as error:
            raise UsageError(f"{path}: {error}") from None
    return [path for _, _, path in sorted(found)]
