"""What the nightly workflow needs of GitHub: a job matrix, and the artifact of the last complete night."""

import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import requests

from apitest.builds.index import root_cause
from apitest.core.errors import IncompleteError, UsageError
from apitest.workflows.matrix.plan import Job, Plan

ARTIFACT = "complete-night"
_MOST_JOBS = 256
_SECONDS = 60


def job_matrix(plan: Plan, jobs: Sequence[Job]) -> dict[str, Any]:
    if len(jobs) > _MOST_JOBS:
        raise UsageError(f"this plan has {len(jobs)} jobs, and GitHub runs at most {_MOST_JOBS}; use fewer shards")
    return {
        "include": [
            {
                "id": job.id,
                "build": job.head.build,
                "device": job.head.device,
                "mode": job.head.mode,
                "shard": f"{job.shard}/{job.head.shards}",
                "runner": list(plan.device(job.head.device).runner),
            }
            for job in jobs
        ]
    }


def fetch_last_night(repository: str, branch: str, out: Path) -> str | None:
    """Unpacks the newest such artifact into `out`, and returns its date. None if there is none."""
    if out.exists() and any(out.iterdir()):
        raise UsageError(f"{out} is not empty; name a new folder")
    api = os.environ.get("GITHUB_API_URL", "https://api.github.com")
    with requests.Session() as session, tempfile.TemporaryFile() as archive:
        if token := os.environ.get("GITHUB_TOKEN"):
            session.headers["Authorization"] = f"Bearer {token}"
        try:
            query = f"name={ARTIFACT}&per_page=100"
            listing = session.get(f"{api}/repos/{repository}/actions/artifacts?{query}", timeout=_SECONDS)
            listing.raise_for_status()
            trusted = [artifact for artifact in listing.json()["artifacts"] if _is_trusted(artifact, branch)]
            if not trusted:
                return None
            newest = max(trusted, key=lambda artifact: artifact["created_at"])
            with session.get(newest["archive_download_url"], timeout=_SECONDS, stream=True) as download:
                download.raise_for_status()
                archive.writelines(download.iter_content(2**20))
            zipfile.ZipFile(archive).extractall(out)
        except requests.HTTPError as error:
            # Not the error's own text, which holds the signed address.
            status = error.response.status_code if error.response is not None else "error"
            cause = f"HTTP {status}; GITHUB_TOKEN needs the permission actions: read"
            raise IncompleteError(f"cannot fetch the last night of {repository}: {cause}") from None
        except (requests.RequestException, zipfile.BadZipFile) as error:
            raise IncompleteError(f"cannot fetch the last night of {repository}: {root_cause(error)}") from None
    return str(newest["created_at"])


def _is_trusted(artifact: dict[str, Any], branch: str) -> bool:
    """A pull request from a fork can upload under any name, from a branch of any name."""
    run = artifact.get("workflow_run") or {}
    is_own = run.get("head_repository_id") == run.get("repository_id")
    return not artifact["expired"] and is_own and run.get("head_branch") == branch
