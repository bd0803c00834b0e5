"""`autofix check`: its page, and the settings that silence it."""

import json

import pytest

from tests.test_silent import two_faults


@pytest.fixture(autouse=True)
def script(project):
    (project / "train.py").write_text(two_faults())


def test_the_page_shows_the_findings_and_stays_out_of_the_next_command(autofix, project):
    done = autofix("check", "--report", "page.html", "--steps", "5", "train.py")
    assert done.returncode == 3
    page = (project / "page.html").read_text()
    assert all(word in page for word in ("idle-clip", "unstepped-parameter", "net.2", "<svg"))
    assert "autofix apply --steps 5 --pick 2:1 train.py" in " ".join(done.stderr.split())


@pytest.mark.parametrize("name", ["train.py", "missing/page.html"])
def test_a_page_that_must_not_or_cannot_be_written_is_refused_at_once(name, autofix, project):
    done = autofix("check", "--report", name, "train.py")
    assert (done.returncode, name in done.stderr) == (2, True)
    assert (project / "train.py").read_text() == two_faults()


def test_settings_silence_kinds(autofix, project):
    (project / "pyproject.toml").write_text('[tool.autofix]\nignore = ["idle-clip", "unstepped-parameter"]\n')
    done = autofix("check", "--format", "json", "train.py")
    report = json.loads(done.stdout)
    assert (done.returncode, bool(report["checked"])) == (0, True)
    assert not any("clipping" in line for line in report["checked"])
    assert "idle-clip and unstepped-parameter" in report["notes"][-1]


def test_an_unknown_kind_is_refused(autofix, project):
    done = autofix("check", "--ignore", "cut-term,idle-clipp", "train.py")
    assert (done.returncode, "Did you mean idle-clip" in " ".join(done.stderr.split())) == (2, True)
    (project / "pyproject.toml").write_text('[tool.autofix]\nselect = ["nan"]\n')
    done = autofix("check", "train.py")
    assert (done.returncode, "`select`" in done.stderr) == (2, True)


def test_a_trace_shows_a_silent_fault(autofix):
    assert autofix("trace", "-o", "job.trace", "train.py").returncode == 0
    (finding,) = json.loads(autofix("propose", "--format", "json", "--trace", "job.trace").stdout)["findings"]
    assert (finding["kind"], finding["repairs"][0]["grade"]) == ("idle-clip", "unchecked")


def test_a_flag_wins_over_a_setting(autofix, project):
    (project / "pyproject.toml").write_text('[tool.autofix]\nignore = ["idle-clip"]\n')
    assert autofix("check", "--select", "idle-clip", "train.py").returncode == 1
    assert autofix("check", "--select", "idle-clip", "--ignore", "idle-clip", "train.py").returncode == 2


def test_the_answer_that_changes_nothing_writes_nothing(autofix):
    done = autofix("apply", "--yes", "--ignore", "idle-clip", "--pick", "1:2", "train.py")
    assert (done.returncode, "Nothing was written" in done.stderr) == (0, True)
    assert autofix("undo").returncode == 2
