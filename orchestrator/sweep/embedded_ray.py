"""A Ray of the run's own, which listens on loopback only and calls nobody."""

import contextlib
import logging
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

# Ray reads some of these as it is imported.
os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray finds its own address by way of a public one, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise, under `uv run`, it uploads the working folder and starts workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # An agent that fills memory is the sandbox's matter, and must not cost a worker its other attempts.
    "RAY_memory_monitor_refresh_ms": "0",
}

import ray as ray

OBJECT_STORE_BYTES = 512 * 2**20


@contextlib.contextmanager
def embedded_ray(folder: Path) -> Iterator[None]:
    """Ray's processes get `folder` as their HOME and working folder. Actors that need the user's must restore it."""
    # Without this file, Ray asks the cloud's metadata address where it is running, even with statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    home = str(Path.home())
    # Ray puts the working folder first on its workers' paths, where a user's `graders` package would hide ours.
    try:
        with contextlib.chdir(folder):
            os.environ["HOME"] = str(folder)
            try:
                ray.init(
                    address="local",
                    _node_ip_address="127.0.0.1",
                    _temp_dir=str(folder),
                    # Actors claim no CPU or GPU, so there is no call to look for any or to start idle workers.
                    num_cpus=0,
                    num_gpus=0,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
            finally:
                os.environ["HOME"] = home
        yield
    finally:
        ray.shutdown()
