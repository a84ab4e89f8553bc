"""What is installed once and mounted into every sandbox."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import structlog

from tieout.domain.errors import BadInput, writing

log = structlog.get_logger()


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "tieout"


def cached(folder: Path, description: str, fill: Callable[[Path], None]) -> Path:
    """The folder, filled if it was missing. It appears whole or not at all."""
    if folder.exists():
        return folder
    with writing(folder.parent, "Set XDG_CACHE_HOME."):
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = (folder.parent / ".lock").open("w")
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            log.info(f"Installing {description} into {folder}", show=True)
            unfinished = folder.with_name(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            fill(unfinished)
            # A container's user is not the one who installs.
            subprocess.run(["chmod", "-R", "a+rX", unfinished], check=True)
            unfinished.rename(folder)
    return folder


def run_installer(description: str, *command: str | Path) -> None:
    finished = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, cwd="/")
    if finished.returncode:
        raise BadInput(
            f"Could not install {description}. Check the version and the network, then run `tieout install`.\n"
            + finished.stderr.strip()[-1000:]
        )


def run_uv(description: str, *arguments: str | Path) -> None:
    from uv import find_uv_bin

    run_installer(description, find_uv_bin(), "--quiet", *arguments)
