"""A case's detail reaches the report whole, or says that it was cut."""

import json
import os
import subprocess
import sys

from support import REPOSITORY

PROGRAM = """
from report import ReportedCase, write_report
write_report(0, [ReportedCase(str(n), False, "x" * (3000 if n else 1500)) for n in range(60)])
"""


def test_the_first_failures_keep_long_details_and_every_cut_is_marked(tmp_path):
    env = os.environ | {"HARNESS_REPORT": str(tmp_path / "report.json")}
    subprocess.run([sys.executable, "-B", "-c", PROGRAM], cwd=REPOSITORY / "verifiers", env=env, check=True)
    whole, *cut = (case["detail"] for case in json.loads((tmp_path / "report.json").read_text())["cases"])
    assert whole == "x" * 1500 and all(detail.endswith("[... cut]") for detail in cut)
    assert [len(detail) for detail in cut] == [2000] * 49 + [200] * 10
