"""`autofix undo`"""

from __future__ import annotations

import sys

from autofix.fronts.cli.parsing import working_folder


def undo() -> None:
    """Take back the last `apply` in this folder.

    Edits made since are kept. If one touches the repair's lines, it refuses and changes nothing. Run it again to take
    back the apply before that.
    """
    from autofix.files.apply import undo_last
    from autofix.files.diff import relative_name
    from autofix.fronts.report.page import Page

    cwd = working_folder()
    names = ", ".join(relative_name(path, cwd) for path in undo_last(cwd))
    Page(sys.stdout).say(f"Took back the repair of {names}.")
