import json
from base64 import b64decode
from dataclasses import replace

from autofix.files.diff import unified_diff
from autofix.fronts.cli.output import emit_report
from autofix.fronts.report.github import report_github
from autofix.fronts.report.json import report_json, verdict_json
from autofix.fronts.report.sarif import report_sarif
from autofix.model.report import FileChange, Report, Verdict


def with_message(report, message):
    return replace(report, findings=(replace(report.findings[0], message=message),))


def test_json_has_the_fields_of_the_contract(report, tmp_path):
    document = json.loads(report_json(report, tmp_path))
    (finding,) = document["findings"]
    assert (document["schema"], document["outcome"], document["sandbox"]) == (1, "proposed", "overlay")
    assert finding["culprit"] == {"file": "my codes,v2.py", "line": 1, "column": 9, "end_line": 1, "end_column": 18}
    assert finding["related"][0].items() >= {"role": "fails", "file": "my codes,v2.py", "line": 5}.items()
    assert finding["repairs"][0].keys() >= {"title", "grade", "assumes", "evidence", "diff"}
    assert finding["refused"] == [{"title": "detach `small`", "reason": "`codes` would get no gradient."}]
    assert document["diff"] == finding["repairs"][0]["diff"] == unified_diff(report.changes, tmp_path).decode()


def test_json_carries_a_diff_that_is_not_utf_8_as_base64(tmp_path):
    changes = (FileChange(tmp_path / "a.py", b"# coding: latin-1\n\xe9 = 1\n", b"# coding: latin-1\n\xe9 = 2\n"),)
    document = json.loads(report_json(Report("proposed", "overlay", changes=changes), tmp_path))
    assert document["diff"] is None
    assert b64decode(document["diff_base64"]) == unified_diff(changes, tmp_path)


def test_json_of_a_verdict(tmp_path):
    document = json.loads(verdict_json(Verdict("refused", "overlay", reason="It leaks."), tmp_path))
    assert document.items() >= {"schema": 1, "grade": "refused", "reason": "It leaks."}.items()


def test_sarif_places_the_result(report, tmp_path):
    document = json.loads(report_sarif(report, tmp_path))
    (run,) = document["runs"]
    (result,) = run["results"]
    assert document["version"] == "2.1.0"
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]] == ["hoisted"]
    assert run["originalUriBaseIds"] == {"WORKDIR": {"uri": f"{tmp_path.as_uri()}/"}}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20codes%2Cv2.py", "uriBaseId": "WORKDIR"},
        "region": {"startLine": 1, "startColumn": 9, "endLine": 1, "endColumn": 18},
    }
    assert [location["id"] for location in result["relatedLocations"]] == [1, 2, 3]


def test_sarif_describes_its_rules_and_starts_paths_at_the_repository(report, tmp_path, capfd):
    (tmp_path / ".git").mkdir()
    (tmp_path / "experiments").mkdir()
    emit_report(report, "sarif", tmp_path / "experiments")
    (run,) = json.loads(capfd.readouterr().out)["runs"]
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20codes%2Cv2.py"
    (rule,) = run["tool"]["driver"]["rules"]
    short, full = rule["shortDescription"]["text"], rule["fullDescription"]["text"]
    assert short.startswith("A value is computed once") and len(short) < len(full) <= 1024


def test_sarif_fixes_give_the_repaired_source(report, tmp_path):
    fixes = json.loads(report_sarif(report, tmp_path))["runs"][0]["results"][0]["fixes"]
    for fix, repair in zip(fixes, report.findings[0].repairs, strict=True):
        text = repair.changes[0].before.decode()
        starts = [0, *(index + 1 for index, character in enumerate(text) if character == "\n")]
        for replacement in reversed(fix["artifactChanges"][0]["replacements"]):
            region = replacement["deletedRegion"]
            start, end = (starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end"))
            text = text[:start] + replacement["insertedContent"]["text"] + text[end:]
        assert text.encode() == repair.changes[0].after


def test_sarif_keeps_code_from_becoming_a_link(report, tmp_path):
    (result,) = json.loads(report_sarif(with_message(report, "`heads[i](x)` {0}"), tmp_path))["runs"][0]["results"]
    assert result["message"]["text"].startswith(r"`heads\[i\](x)` {{0}}")


def test_a_failed_run_does_not_pass_for_a_clean_one_in_ci(tmp_path):
    failed = Report("other-failure", "overlay", script_error="KeyError: 'lr'")
    (invocation,) = json.loads(report_sarif(failed, tmp_path))["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] is False
    assert "KeyError" in invocation["toolExecutionNotifications"][0]["message"]["text"]
    assert report_github(failed, tmp_path).startswith("::error title=autofix::The script failed")


def test_an_edit_that_fails_without_a_finding_is_an_error_in_ci(tmp_path):
    differs = Report("explained", "overlay", notes=("They part at step 3.",))
    assert not json.loads(report_sarif(differs, tmp_path))["runs"][0]["invocations"][0]["executionSuccessful"]
    assert report_github(differs, tmp_path).startswith("::error ")


def test_github_gets_one_command_whatever_the_text(report, tmp_path):
    (command,) = report_github(with_message(report, "50%\n::stop-commands::x\r\x1b"), tmp_path).splitlines()
    assert command.startswith(
        "::error file=my codes%2Cv2.py,line=1,endLine=1,col=9,endColumn=18,title=autofix (hoisted)"
        r"::50%25%0A::stop-commands::x\r\x1b%0A"
    )
    assert "Repair (sound): move line 1 into the loop" in command
