import json
import os
import shutil
import subprocess
import sys

from tests.cases import CORPUS

AUTOFIX = [sys.executable, "-m", "autofix"]
PATIENCE = 240


def copy_of(name, folder):
    return shutil.copytree(CORPUS / name / "program", folder)


def run(command, cwd, **variables):
    environment = {**os.environ, "XDG_STATE_HOME": str(cwd.parent / "state"), **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert "a bug in autofix" not in done.stderr, done.stderr
    return done


def autofix(cwd, *arguments, **variables):
    return run([*AUTOFIX, *arguments], cwd, **variables)


def proposal(cwd, trace, *command):
    done = autofix(cwd, "propose", "--format", "json", "--trace", trace, *command)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def summary(report):
    """The kind, place and grade of the only finding."""
    (finding,) = report["findings"]
    place = f"{finding['culprit']['file']}:{finding['culprit']['line']}"
    return finding["kind"], place, finding["repairs"][0]["grade"]
