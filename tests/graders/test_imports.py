"""Every run imports the graders in several processes, so what only some attempts need is loaded later."""

import subprocess
import sys


def test_planning_a_sweep_loads_no_heavy_library_for_graders():
    code = "import sys, tieout.graders.grade, tieout.graders.validation; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "tieout.graders.checks" in loaded
    assert not loaded & {"bs4", "jsonschema", "numpy", "openpyxl", "scipy", "tieout.graders.statements.reader"}
