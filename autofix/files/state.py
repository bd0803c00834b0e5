"""The folder, outside every project, where autofix keeps journals and logs."""

from __future__ import annotations

import os
from pathlib import Path

from platformdirs import user_state_path


def state_folder() -> Path:
    """It may not exist yet. XDG_STATE_HOME moves it on every system."""
    home = Path(os.environ.get("XDG_STATE_HOME", ""))
    return home / "autofix" if home.is_absolute() else user_state_path("autofix", appauthor=False)
