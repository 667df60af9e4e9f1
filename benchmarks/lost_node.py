"""Kills one of two Ray nodes on loopback halfway through a run, and sets the outcome against a local run."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kills import print_differences, rows

from apitest.core.errors import UsageError
from apitest.results.store import read_store

sys.path.append(str(Path(__file__).parents[1]))
from tests.loopback_ray import loopback_cluster, node_options


def count_results(folder: Path) -> int:
    with suppress(UsageError), read_store(folder) as store:
        return store.counts().total()
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="core")
    command = [sys.executable, "-m", "apitest", "run", parser.parse_args().source]
    with tempfile.TemporaryDirectory() as scratch:
        local, spread = Path(scratch, "local"), Path(scratch, "spread")
        subprocess.run([*command, f"--out={local}"], capture_output=True)
        expected = rows(local)
        with loopback_cluster() as cluster:
            doomed = cluster.add_node(**node_options())
            command += [f"--out={spread}", "--workers=1", f"--ray={cluster.address}"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
                while run.poll() is None and count_results(spread) < len(expected) / 2:
                    time.sleep(0.5)
                cluster.remove_node(doomed, allow_graceful=False)
        with read_store(spread) as store:
            losses = len(store.provenance.losses)
        differing = print_differences(expected, rows(spread))
    print(f"with {losses} node lost, {differing} of {len(expected):,} results differ from the local run's")
    sys.exit(bool(differing) or losses != 1)


if __name__ == "__main__":
    main()
