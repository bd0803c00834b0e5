"""The packaged extension in code-server, driven in Chromium. AUTOFIX_SCREENSHOT names a file for the manual's image."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

HERE = Path(__file__).parent
VSIX = HERE.parents[1] / "editors/vscode/torch-autofix.vsix"
PATIENCE = 120
QUIET = {
    "chat.disableAIFeatures": True,
    "editor.fontSize": 15,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def end(server):
    os.killpg(server.pid, signal.SIGTERM)
    server.wait(PATIENCE)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def vscode(browser, script, environment, tmp_path):
    """Opens the script in a new VS Code that has the extension."""
    data, extensions, log = tmp_path / "user", tmp_path / "extensions", tmp_path / "log"
    command = ["code-server", "--user-data-dir", data, "--extensions-dir", extensions]
    environment |= {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}  # no marketplace, and no login shell to reset PATH

    def start(settings, selected_python=None):
        # A remote window may ignore the user's file for a setting of the machine, such as `autofix.python`.
        for scope, values in (("User", QUIET | settings), ("Machine", settings)):
            (data / scope).mkdir(parents=True)
            (data / scope / "settings.json").write_text(json.dumps(values))
        if selected_python:
            shutil.copytree(HERE / "python-extension", extensions / "ms-python.python-0.0.1")
            environment["SELECTED_PYTHON"] = str(selected_python)
        options = {"env": environment, "stdin": subprocess.DEVNULL}
        subprocess.run([*command, "--install-extension", VSIX], check=True, timeout=PATIENCE, **options)
        serving = ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-workspace-trust"]
        serving += ["--disable-telemetry", "--disable-update-check"]
        with log.open("w") as output:
            server = subprocess.Popen([*command, *serving], stdout=output, start_new_session=True, **options)
        stack.callback(end, server)
        address = wait_for(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
        page = browser.new_page(viewport={"width": 1180, "height": 790})
        stack.callback(page.close)
        stack.callback(page.screenshot, path=tmp_path / "last.png")
        page.set_default_timeout(PATIENCE * 1000)
        expect.set_options(timeout=PATIENCE * 1000)
        page.goto(f"{address}?folder={script.parent}")
        page.get_by_role("treeitem", name=script.name).dblclick()
        return page

    with ExitStack() as stack:
        yield start


def marked_python(folder, name):
    """An interpreter that a script can tell from the others."""
    file = folder / name
    file.write_text(f'#!/bin/sh\nWHICH_PYTHON={name} exec {shlex.quote(sys.executable)} "$@"\n')
    file.chmod(0o755)
    return file


def test_run_click_the_light_bulb_and_the_file_is_repaired(vscode, script, repaired):
    page = vscode({})
    lens = page.get_by_role("button", name="Run and diagnose", exact=True)
    lens.click()
    expect(page.locator(".squiggly-error")).to_have_count(1)
    expect(page.locator(".notification-toast", has_text="Found a fault")).to_be_visible()
    expect(lens).to_be_visible()

    page.keyboard.press("Control+B")
    page.keyboard.press("Control+Shift+M")
    expect(page.locator(".markers-panel")).to_contain_text("fails here")
    page.locator(".view-line", has_text="torch.softmax").get_by_text("softmax").click()
    page.locator(".lightBulbWidget, .codicon-gutter-lightbulb-auto-fix").locator("visible=true").first.click()
    fix = page.locator(".action-widget .monaco-list-row", has_text="(sound)").first
    expect(fix).to_be_visible()
    if screenshot := os.environ.get("AUTOFIX_SCREENSHOT"):
        page.screenshot(path=screenshot)
    fix.hover(force=True)  # the menu ignores clicks until the mouse has moved
    fix.click()

    expect(page.locator(".squiggly-error")).to_have_count(0)
    page.keyboard.press("Control+S")
    wait_for(lambda: script.read_text() == repaired)


@pytest.mark.parametrize("chosen", ["selected", "setting"])
def test_the_chosen_interpreter_runs_the_script_with_its_arguments(vscode, script, tmp_path, chosen):
    script.write_text("import os, sys\nraise ValueError(os.environ.get('WHICH_PYTHON'), *sys.argv[1:])\n")
    (script.parent / "asyncio.py").write_text("raise SystemExit('the server imported a file of the workspace')\n")
    settings = {"autofix.python": str(marked_python(tmp_path, "setting")), "autofix.args": ["--lr", "1"]}
    page = vscode(settings, marked_python(tmp_path, "selected") if chosen == "selected" else None)
    expect(page.locator(".view-line").first).to_contain_text("import")
    page.keyboard.press("F1")
    page.keyboard.type("autofix: Run and Diagnose")
    page.locator(".quick-input-list").get_by_text("Run and Diagnose").first.click()
    expect(page.locator(".notification-toast", has_text="autofix")).to_contain_text(f"('{chosen}', '--lr', '1')")
