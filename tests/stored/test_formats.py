"""The files in version-1/ were written by commit 5d59859, with its `trace` and `propose`. Do not write them again."""

import json
import shutil
from pathlib import Path

import pytest

from autofix.files.saved import load_report
from tests.traces.support import proposal

STORED = Path(__file__).parent / "version-1"


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in STORED.glob("*/job.trace")), ids=lambda path: path.name
)
def test_a_trace_of_version_1_gives_the_same_kind_and_repair(folder, tmp_path):
    project = shutil.copytree(folder, tmp_path / "project")
    (project / "train.py.txt").rename(project / "train.py")
    (finding,) = proposal(project, "job.trace")["findings"]
    assert finding["kind"] == folder.name
    assert (folder / "repair.diff").read_text() in [repair["diff"] for repair in finding["repairs"]]


def test_a_saved_report_of_version_1_opens_whole():
    stored = json.loads((STORED / "report.json").read_text())
    assert stored["version"] == 1
    report, (written,) = load_report(STORED / "report.json"), stored["report"]["findings"]
    (finding,) = report.findings
    assert (finding.kind, finding.message, finding.picked) == ("early-step", written["message"], 0)
    assert [repair.title for repair in finding.repairs] == [repair["title"] for repair in written["repairs"]]
    assert report.changes == finding.repairs[0].changes
    assert report.changes[0].before == (STORED / "early-step" / "train.py.txt").read_bytes()
