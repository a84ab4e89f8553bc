"""Runs LibreOffice, which converts older formats and recalculates workbooks."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .. import limits
from ..document import Corrupt, Unreadable
from . import LIBREOFFICE

# By default it would trust a workbook's saved values, which are what is in question, and read text such
# as `$1,200` by the machine's locale.
SETTINGS = """<?xml version="1.0"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop>
</item>
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale" oor:op="fuse"><value>en-US</value></prop>
</item>
</oor:items>
"""


def require(part: str) -> None:
    """Raises Unreadable, with the remedy, where this part of LibreOffice is not installed."""
    program = shutil.which("soffice")
    if not program or not Path(program).resolve().with_name(LIBREOFFICE[part]).exists():
        raise Unreadable(
            f"it needs LibreOffice {part.title()}, which is not installed. "
            f"Run `sudo apt-get install libreoffice-{part}-nogui`, or the like, and grade again"
        )


def converted(content: bytes, suffix: str, target: str, import_filter: str) -> Path:
    """A file of the kind `suffix` as `docx` or `xlsx`. It lasts as long as the sandbox. Raises Corrupt or Unreadable.

    With no `import_filter`, such as `MS Word 97`, LibreOffice would go by the content, and take almost any for text.
    """
    path = Path(tempfile.mkdtemp(), f"input.{suffix}")
    path.write_bytes(content)
    return _all_converted([path], target, import_filter)[0]


def recalculated(paths: Sequence[Path]) -> list[Path]:
    """Copies of workbooks of our own making, with LibreOffice's values. Raises Unreadable."""
    try:
        return _all_converted(paths, "xlsx", None)
    except Corrupt:
        raise Unreadable("LibreOffice could not load its formulas") from None


def _all_converted(paths: Sequence[Path], suffix: str, import_filter: str | None) -> list[Path]:
    require("calc" if suffix == "xlsx" else "writer")
    folder = Path(tempfile.mkdtemp())
    command = ["soffice", f"-env:UserInstallation={_profile().as_uri()}", "--headless", "--norestore"]
    command += [f"--infilter={import_filter}"] if import_filter else []
    command += ["--convert-to", suffix, "--outdir", str(folder), *(str(path.absolute()) for path in paths)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True) as office:
        try:
            output, _ = office.communicate(timeout=limits.LIBREOFFICE_SECONDS)
        except subprocess.TimeoutExpired:
            # `soffice` only starts the process that does the work.
            os.killpg(office.pid, signal.SIGKILL)
            raise Unreadable(f"LibreOffice took over the limit of {limits.LIBREOFFICE_SECONDS} s") from None
    copies = [folder / f"{path.stem}.{suffix}" for path in paths]
    if all(copy.exists() for copy in copies):
        return copies
    # It exits with 0 and leaves no copy whether it could not load or could not save. Only these words tell which.
    if b"source file could not be loaded" in output:
        raise Corrupt(f"it does not open as a {paths[0].suffix} file")
    last_line = output.decode(errors="replace").strip().rpartition("\n")[2][:200]
    raise Unreadable(f"LibreOffice ended with status {office.returncode}: {last_line}")


@cache
def _profile() -> Path:
    """A folder of settings. LibreOffice starts faster once it has filled one."""
    folder = Path(tempfile.mkdtemp())
    (folder / "user").mkdir()
    (folder / "user/registrymodifications.xcu").write_text(SETTINGS)
    return folder
