"""The environment variables of a run."""

from __future__ import annotations

import os
from collections.abc import Mapping

from autofix.guest.isolation.run import KEEPER, USERS_CACHE, VARIABLE
from autofix.model.job import Access, Layer

_ALWAYS = {
    "PYTHONDONTWRITEBYTECODE": "1",
    # Output must survive a kill.
    "PYTHONUNBUFFERED": "1",
    "MPLBACKEND": "Agg",
    "QT_QPA_PLATFORM": "offscreen",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
}
_OFFLINE = {
    "WANDB_MODE": "disabled",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "COMET_MODE": "offline",
    "COMET_START_ONLINE": "0",
    "NEPTUNE_MODE": "offline",
    "CLEARML_OFFLINE_MODE": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "SWANLAB_MODE": "disabled",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "YOLO_OFFLINE": "true",
}
_DISPLAY = ("DISPLAY", "WAYLAND_DISPLAY")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


def environment(access: Access, layer: Layer, cwd: str, given: Mapping[str, str]) -> dict[str, str]:
    variables = {"PYTHONHASHSEED": "0", **os.environ, **given, **_ALWAYS, "PWD": cwd}
    dropped = [VARIABLE, KEEPER, USERS_CACHE, *_DISPLAY, "PYTHONINSPECT"]
    if not access.network:
        variables.update(_OFFLINE)
        # A proxy on loopback would lead outside.
        dropped += [*_PROXIES, *map(str.upper, _PROXIES)]
        if variables.get("MLFLOW_TRACKING_URI", "").startswith(("http", "databricks")):
            dropped.append("MLFLOW_TRACKING_URI")
        if layer == "overlay" and not access.among_ranks:
            variables.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    return {name: value for name, value in variables.items() if name not in dropped}
