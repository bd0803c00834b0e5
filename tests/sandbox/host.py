"""A host process for the tests that need another user, a private mount, or a host to kill.

`enter SETTINGS` mounts and changes user, then becomes `serve SETTINGS`, which runs one script per line of input.
"""

import dataclasses
import json
import os
import sys
from pathlib import Path

from autofix.model.job import Access, Job
from autofix.run.sandbox import Sandbox


def enter(settings):
    if settings["mount"]:
        from autofix.guest.isolation import linux, namespaces

        namespaces.unshare(linux.CLONE_NEWNS)
        linux.mount(None, "/", flags=linux.MS_REC | linux.MS_PRIVATE)
        data = os.path.join(settings["project"], "data")
        linux.mount(settings["mount"], data, flags=linux.MS_BIND)
    if settings["user"]:
        user, group, secondary = settings["user"]
        os.setgroups([secondary])
        os.setgid(group)
        os.setuid(user)
    os.execv(settings["python"], [settings["python"], "-B", __file__, "serve", json.dumps(settings)])


def serve(settings):
    project = Path(settings["project"])
    job = Job(("train.py",), project, Path(settings["traced"]))
    access = Access(layer=settings["layer"], weak_consent=True, writable=(Path(settings["writable"]),))
    with Sandbox(job, access) as sandbox:
        for line in sys.stdin:
            sources = {project / name: text.encode() for name, text in json.loads(line).items()}
            process = sandbox.start(sources, {})
            print(json.dumps(dataclasses.asdict(process.wait(120) or process.stop())), flush=True)
            process.close()


if __name__ == "__main__":
    {"enter": enter, "serve": serve}[sys.argv[1]](json.loads(sys.argv[2]))
