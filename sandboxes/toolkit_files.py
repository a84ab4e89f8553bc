"""Copies this machine's programs into a toolkit. It also runs on a remote engine, with only the standard library."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

MOUNT = "/tieout/toolkit"
PROGRAMS = {"bash": "bash", "socat": "socat", "tmux": "tmux", "find": "findutils"}
"""Each with its package."""
TERMINAL = "screen"

# glibc's other parts, which a harness may link to although these programs do not.
GLIBC_PARTS = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")
LOCALES = ("/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8")
TERMINFO = ("/lib/terminfo", "/usr/share/terminfo")


class Missing(Exception):
    """Something that the toolkit needs is not installed."""


def with_own_libraries(program: str) -> list[str]:
    """The command that runs a program, given by its path in the sandbox, on the toolkit's libraries."""
    return [f"{MOUNT}/lib/loader", "--library-path", f"{MOUNT}/lib", program]


def command(name: str) -> list[str]:
    return with_own_libraries(f"{MOUNT}/programs/{name}")


def find_programs() -> dict[str, Path]:
    found = {name: shutil.which(name) for name in PROGRAMS}
    if missing := " ".join(PROGRAMS[name] for name, path in found.items() if not path):
        raise Missing(f"Sandboxes need {missing} on this machine. Run `sudo apt-get install {missing}`, or the like.")
    return {name: Path(str(path)) for name, path in found.items()}


def fill(folder: Path, programs: dict[str, Path]) -> None:
    for part in ("programs", "lib", "bin", f"terminfo/{TERMINAL[0]}"):
        (folder / part).mkdir(parents=True)
    for name, program in programs.items():
        shutil.copy(program, folder / "programs" / name)
        copy_libraries(program, folder / "lib")
    # Last on the sandbox's PATH, for an image that has no bash of its own.
    (folder / "bin/bash").write_text(f'#!/bin/sh\nexec {" ".join(command("bash"))} "$@"\n')
    (folder / "bin/bash").chmod(0o755)
    locale = _first([Path(each) for each in LOCALES], "the C.UTF-8 locale", "libc-bin")
    shutil.copytree(locale, folder / "locale/C.UTF-8")
    terminfo = _first([Path(each, TERMINAL[0], TERMINAL) for each in TERMINFO], "terminfo", "ncurses-base")
    shutil.copy(terminfo, folder / "terminfo" / TERMINAL[0])


def copy_libraries(program: Path, folder: Path) -> None:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for name, path in re.findall(r"^\s*(?:(\S+) => )?(/\S+) \(", listing, re.MULTILINE):
        is_loader = Path(path).name.startswith("ld-")
        shutil.copy(path, folder / ("loader" if is_loader else name))
        if name == "libc.so.6":
            for part in GLIBC_PARTS:
                shutil.copy(Path(path).with_name(part), folder)


def _first(candidates: list[Path], description: str, package: str) -> Path:
    for candidate in candidates:
        if candidate.exists():
            return candidate
    raise Missing(f"Sandboxes need {description} on this machine. Install {package}, or the like.")


if __name__ == "__main__":
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    fill(Path(sys.argv[1]), find_programs())
