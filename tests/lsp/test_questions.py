from tests.cli.test_commands import MANY_LOSSES


def test_each_answer_is_an_action_and_none_is_preferred(editor, project):
    uri = editor.open(project / "train.py", MANY_LOSSES)
    assert editor.diagnose(uri) == "undecided"
    assert editor.actions(uri, only=["source.fixAll"]) == []
    mean, total = editor.actions(uri)
    assert not mean.is_preferred and not total.is_preferred
    editor.apply(total)
    assert editor.texts[uri] == MANY_LOSSES.replace("loss.backward", "loss.sum().backward")
