"""Notes how the code that builds an optimizer could name each module and parameter."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from torch import nn

from . import variables
from .leaves import Trainer
from .sites import user_frames

if TYPE_CHECKING:
    from .recorder import Recorder

_MOST_OPTIMIZERS = 16


def write(recorder: Recorder, trainer: Trainer) -> None:
    if trainer.number >= _MOST_OPTIMIZERS:
        return
    names = [
        {
            "optimizer": trainer.number,
            "depth": depth,
            "path": path,
            "is_module": isinstance(value, nn.Module),
            "serials": [
                recorder.modules.birth_of(tensor)[0]
                for tensor in (nn.Module.parameters(value) if isinstance(value, nn.Module) else [value])
            ],
        }
        for depth, frame in enumerate(user_frames(sys._getframe()))
        for path, value in variables.walk(frame, every_global=True)
        if issubclass(type(value), (nn.Module, nn.Parameter))
    ]
    recorder.facts.write("scope", {"names": names})
