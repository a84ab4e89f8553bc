"""The few programs that every sandbox needs, whatever its image: bash, socat, tmux and find.

They are the host's own, copied with their loader and libraries, so that they also run in an image with none.
"""

import platform
import sys
from collections.abc import Iterable
from pathlib import Path

from tieout.domain.errors import BadInput
from tieout.domain.records import digest
from tieout.sandboxes import toolkit_files
from tieout.sandboxes.cache import cached
from tieout.sandboxes.toolkit_files import MOUNT as MOUNT
from tieout.sandboxes.toolkit_files import TERMINAL as TERMINAL
from tieout.sandboxes.toolkit_files import Missing, fill, find_programs
from tieout.sandboxes.toolkit_files import command as command
from tieout.sandboxes.toolkit_files import with_own_libraries as with_own_libraries


def is_linux() -> bool:
    """Elsewhere, no program of this machine can run in a sandbox, nor one of a sandbox's here."""
    return sys.platform == "linux"


def is_arm() -> bool:
    return platform.machine() in ("aarch64", "arm64")


def wheel_options() -> list[str]:
    """For uv, so that it fetches wheels for a sandbox and not for this machine."""
    return [] if is_linux() else ["--python-platform", f"{'aarch64' if is_arm() else 'x86_64'}-manylinux_2_36"]


def copy_libraries(program: Path, folder: Path) -> None:
    if not is_linux():
        raise BadInput(f"{program.name} needs this machine's libraries, so this harness can only be run from Linux.")
    toolkit_files.copy_libraries(program, folder)


def bash(script: str, *arguments: str) -> list[str]:
    return [*command("bash"), "--norc", "-c", script, *arguments]


def install(cache: Path) -> Path:
    """Empty except on Linux. A remote engine makes its own."""
    if not is_linux():
        return cached(cache / "toolkit/none", "an empty toolkit", lambda _: None)
    try:
        programs = find_programs()
        folder = cache / "toolkit" / version_of(programs.values())
        return cached(folder, "the sandbox toolkit", lambda unfinished: fill(unfinished, programs))
    except Missing as error:
        raise BadInput(str(error)) from None


def version_of(programs: Iterable[Path]) -> str:
    return digest([(str(path), path.stat().st_size, path.stat().st_mtime) for path in programs])[:12]
