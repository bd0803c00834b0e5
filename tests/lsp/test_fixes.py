"""How findings and fixes follow the editor's text. The reports are written here and arrive as saved reports."""

import json
import random
from dataclasses import replace

import pytest

from autofix.files.saved import load_report, report_file, save_report, saved_reports
from autofix.model.report import FileChange, Finding, Refusal, Related, Repair, Report, Span
from tests.lsp.editor import Editor

SOURCE = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\nf = 6\n"
INSERTED = SOURCE.replace("d = 4\n", "d = 4\nnew = 0\n")


@pytest.fixture(autouse=True)
def state(environment, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", environment["XDG_STATE_HOME"])


def finding(script, after, grade="exact", line=2, columns=(1, 6), encoding="utf-8"):
    change = FileChange(script, script.read_bytes(), after.encode(encoding))
    repair = Repair("mend it", grade, "", ("it ran",), (change,))
    culprit = Span(script, line, columns[0], line, columns[1])
    related = Related("fails", Span(script, 1, 1, 1, 2), "fails here")
    return Finding("hoisted", "Cause.", "Detail.", culprit, "here", (related,), (repair,), (Refusal("no", "why"),))


def save(script, *findings, together=None):
    before = script.read_bytes()
    changes = (FileChange(script, before, together.encode()),) if together else findings[0].repairs[0].changes
    report = Report("proposed", "overlay", findings, changes, sources={script: before})
    save_report(report, [script.name], script.parent)
    return report


@pytest.fixture
def script(project):
    (project / "train.py").write_bytes(SOURCE.encode())
    return project / "train.py"


def shown(editor, script, text=None):
    uri = editor.open(script, text)
    editor.wait_for(lambda: editor.diagnostics(uri))
    return uri


def test_a_client_without_document_changes_gets_plain_changes(project, environment, script):
    save(script, finding(script, INSERTED))
    editor = Editor(project, environment, takes_versions=False)
    uri = shown(editor, script)
    [fix] = editor.actions(uri)
    editor.close()
    [edit] = fix.edit.changes[uri]
    assert (fix.edit.document_changes, edit.range.start.line, edit.new_text) == (None, 4, "new = 0\n")


def test_a_fix_moves_with_its_lines_and_is_made_once(editor, script):
    save(script, finding(script, INSERTED))
    uri = shown(editor, script)
    editor.change(uri, "# note\n\n" + SOURCE)
    assert editor.text_at(uri, editor.diagnostics(uri)[0].range) == "b = 2"
    [fix] = editor.actions(uri)
    assert fix.is_preferred
    editor.apply(fix)
    assert editor.texts[uri] == "# note\n\n" + INSERTED
    assert editor.diagnostics(uri) == editor.actions(uri) == []


@pytest.mark.parametrize(
    ("after", "typed"),
    [
        (INSERTED, SOURCE.replace("d = 4", "d = 44")),
        (INSERTED, SOURCE.replace("d = 4\n", "d = 4\nmine = 0\n")),
        (SOURCE.replace("e = 5", "e = 50"), SOURCE.replace("e = 5", "e = 55")),
    ],
)
def test_a_fix_whose_lines_have_changed_is_withdrawn_until_an_undo(editor, script, after, typed):
    save(script, finding(script, after))
    uri = shown(editor, script)
    editor.change(uri, typed)
    assert editor.diagnostics(uri) and editor.actions(uri) == []
    editor.change(uri, SOURCE)
    assert len(editor.actions(uri)) == 1


def test_a_finding_goes_with_its_culprit_also_in_a_file_that_is_not_open(editor, script):
    save(script, finding(script, INSERTED))
    editor.wait_for(lambda: editor.diagnostics(script.as_uri()))
    script.write_text(SOURCE.replace("b = 2", "b = 22"))
    editor.wait_for(lambda: not editor.diagnostics(script.as_uri()))
    assert editor.actions(script.as_uri()) == []


def test_after_other_code_has_changed_a_fix_says_so_and_is_not_preferred(editor, script):
    save(script, finding(script, INSERTED))
    uri = shown(editor, script, SOURCE + "g = 7\n")
    [fix] = editor.actions(uri)
    assert (fix.title, fix.is_preferred) == ("Mend it (exact before your edits)", False)
    assert editor.actions(uri, only=["source.fixAll"]) == []


@pytest.mark.parametrize(
    ("grade", "preferred", "on_save"), [("exact", True, 1), ("sound", True, 0), ("unchecked", False, 0)]
)
def test_the_grade_decides_what_is_preferred_and_what_fix_all_takes(editor, script, grade, preferred, on_save):
    save(script, finding(script, INSERTED, grade))
    uri = shown(editor, script)
    assert [each.is_preferred for each in editor.actions(uri)] == [preferred]
    assert len(editor.actions(uri, only=["source.fixAll"])) == on_save


def test_two_faults_can_be_repaired_one_by_one(editor, script):
    first, second = SOURCE.replace("b = 2", "b = 20"), SOURCE.replace("f = 6", "f = 60")
    both = first.replace("f = 6", "f = 60")
    save(script, finding(script, first), finding(script, second, "sound", line=6), together=both)
    uri = shown(editor, script)
    together, alone = editor.actions(uri, editor.diagnostics(uri)[0].range)
    assert (together.title, together.is_preferred) == ("Make all repairs together (sound)", True)
    assert (alone.title, alone.is_preferred) == ("Only this fault: mend it (exact)", False)
    editor.apply(alone)
    [last] = editor.actions(uri)
    assert last.is_preferred
    editor.apply(last)
    assert editor.texts[uri] == both


def test_repairs_of_one_line_clear_their_findings_together(editor, script):
    first, second, both = (SOURCE.replace("e = 5", text) for text in ("e = -5", "e = 50", "e = -50"))
    save(script, finding(script, first), finding(script, second, line=3), together=both)
    uri = shown(editor, script)
    editor.apply(editor.actions(uri)[0])
    assert (editor.texts[uri], editor.diagnostics(uri)) == (both, [])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_columns_are_in_the_editors_units(project, environment, script, encoding):
    source = "# \x0c\u2028\n'é😀'; b = '😀'\n"
    script.write_bytes(source.encode("utf-8-sig"))
    save(script, finding(script, source + "c = 3\n", columns=(7, 14), encoding="utf-8-sig"))
    editor = Editor(project, environment, encoding)
    try:
        uri = shown(editor, script, "\ufeff" + source)
        [diagnostic] = editor.diagnostics(uri)
        assert editor.text_at(uri, diagnostic.range) == "b = '😀'"
        assert editor.text_at(uri, diagnostic.related_information[-1].location.range) == "#"
    finally:
        editor.close()


def test_random_edits_give_the_repaired_text(editor, project):
    chance, expected = random.Random(0), {}
    for number in range(40):
        before = [f"x{index} = 'é'" for index in range(chance.randint(1, 6))]
        after = [line for line in before if chance.random() < 0.7]
        after.insert(chance.randint(0, len(after)), "new = 0")
        end = chance.choice(["\n", "\r\n", "\r"])
        last = chance.choice(["", end])
        script = project / f"{number}.py"
        script.write_bytes((end.join(before) + last).encode())
        expected[script] = (end if len(before) > 1 or last else "\n").join(after) + last
        save(script, finding(script, expected[script], line=1))
    for script, text in expected.items():
        uri = shown(editor, script)
        editor.apply(*editor.actions(uri))
        assert (editor.texts[uri], editor.diagnostics(uri)) == (text, [])


def test_a_folder_behind_a_symlink_keeps_the_editors_name(project, environment, script, tmp_path):
    (tmp_path / "link").symlink_to(project)
    save(script, finding(script, INSERTED))
    editor = Editor(tmp_path / "link", environment)
    try:
        uri = (tmp_path / "link/train.py").as_uri()
        editor.wait_for(lambda: editor.diagnostics(uri))
        assert editor.actions(uri)[0].edit.document_changes[0].text_document.uri == uri
    finally:
        editor.close()


def test_a_saved_report_comes_back_whole_or_not_at_all(script):
    report = save(script, finding(script, INSERTED))
    file = report_file([str(script), "--other", "arguments"], script.parent.parent)
    assert load_report(file) == report
    good = file.read_text()
    for bad in (good[:-9], "[]", json.dumps(json.loads(good) | {"version": 3}), good.replace("hoisted", "no-kind")):
        file.write_text(bad)
        assert load_report(file) is None


def test_old_reports_are_dropped_and_saving_never_fails(script, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    report = save(script, finding(script, INSERTED))
    for number in range(55):
        save_report(replace(report, findings=()), [f"{number}.py"], tmp_path)
    assert len(saved_reports()) == 50
    monkeypatch.setenv("XDG_STATE_HOME", str(script))
    save_report(report, ["train.py"], tmp_path)
    assert saved_reports() == {}
