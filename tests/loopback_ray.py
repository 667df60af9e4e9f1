"""A real Ray cluster that listens, and asks, on loopback only."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

LOCAL_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# With its agents' ports given, a node does not wait for the agents, which it would give up on a busy machine.
NO_METRICS = ["--dashboard_agent_listen_port=-1", "--metrics-agent-port=-1", "--metrics_export_port=-1"]  # fmt: skip
# A closed port is noticed within two seconds, but a node that is merely slow to answer gets a minute.
SYSTEM_CONFIG = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 3,
    "health_check_timeout_ms": 20_000,
    "enable_worker_prestart": False,
    "worker_register_timeout_seconds": 600,
}


def node_options() -> dict[str, object]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return {"runtime_env_agent_port": free.getsockname()[1], "include_log_monitor": False}


@contextmanager
def loopback_cluster(**system_config: Any) -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="ray") as folder, ExitStack() as patches:
        patches.enter_context(patch.dict(os.environ, LOCAL_ONLY, RAY_TMPDIR=folder))
        from ray._private import services
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with no dashboard and no usage reports, that server asks the clouds' metadata addresses where it is.
        patches.enter_context(patch.object(Node, "start_api_server", lambda *args, **kwargs: None))
        started, start = [], services.start_ray_process

        def start_without_metrics(command: list[str], *args: Any, **kwargs: Any) -> Any:
            if command[0] == services.RAYLET_EXECUTABLE:
                command = [*command, *NO_METRICS]
            started.append(start(command, *args, **kwargs))
            return started[-1]

        patches.enter_context(patch.object(services, "start_ray_process", start_without_metrics))
        nodes = Cluster(shutdown_at_exit=False, enable_token_auth=False)
        try:
            config = SYSTEM_CONFIG | system_config
            nodes.add_node(_system_config=config, include_dashboard=False, no_monitor=True, **node_options())
            assert nodes.address.startswith("127.0.0.1:")
            yield nodes
        finally:
            nodes.shutdown()
            # Those of a node that failed to start.
            for info in started:
                info.process.kill()
