def test_the_message_names_the_settings_file_that_opened_the_sandbox(editor, project):
    (project / "pyproject.toml").write_text("[tool.autofix]\nallow-network = true\n")
    uri = editor.open(project / "train.py", "import sys; assert sys.stdin.read() == ''")
    editor.diagnose(uri)
    editor.change(uri, "")
    assert f"{project / 'pyproject.toml'} opened the sandbox" in editor.messages[-1]
    assert "AssertionError" not in editor.messages[-1]
