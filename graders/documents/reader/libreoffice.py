"""A second opinion on a workbook's formulas, where the sandbox has LibreOffice."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from .. import limits
from ..cells import Value
from .values import Place, saved_values

# By default it would trust the saved values, which are what is in question.
ALWAYS_RECALCULATE = """<?xml version="1.0"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop>
</item>
</oor:items>
"""


def recalculated(path: Path) -> dict[Place, Value]:
    """Empty where LibreOffice is not installed, fails or takes too long."""
    if not shutil.which("soffice"):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "profile/user/registrymodifications.xcu")
        settings.parent.mkdir(parents=True)
        settings.write_text(ALWAYS_RECALCULATE)
        command = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless", "--convert-to", "xlsx"]
        try:
            subprocess.run(
                [*command, "--outdir", folder, str(path)],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=limits.LIBREOFFICE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return {}
        converted = Path(folder, f"{path.stem}.xlsx")
        return saved_values(converted) if converted.exists() else {}
