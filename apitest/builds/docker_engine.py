"""Reaching the Docker engine."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
from docker.errors import APIError, DockerException

from apitest.builds.index import root_cause
from apitest.core.errors import IncompleteError

_ANSWER_SECONDS = 10
# Removing a large image can take minutes.
_WORK_SECONDS = 600


def connect() -> docker.DockerClient:
    with engine_errors("no Docker engine answers"):
        client = docker.from_env(timeout=_ANSWER_SECONDS)
        client.ping()
    client.api.timeout = _WORK_SECONDS
    return client


@contextmanager
def engine_errors(what: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise IncompleteError(f"{what}: {error.explanation}") from None
    except (DockerException, requests.RequestException) as error:
        raise IncompleteError(f"{what}: {root_cause(error)}") from None
