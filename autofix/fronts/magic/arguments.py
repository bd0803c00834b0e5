"""The options of `%autofix`."""

from __future__ import annotations

import argparse
import math
import re
import shlex
from pathlib import Path
from typing import NoReturn, get_args

from autofix.model.job import Access, DetachStyle, Device, InputError, Layer, Options


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `%autofix --help`.")


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pick(text: str) -> tuple[int, int]:
    finding, _, repair = text.rpartition(":")
    return count(finding or "1") - 1, count(repair) - 1


def parser() -> argparse.ArgumentParser:
    about = "Runs the executed cells again in a sandbox, finds the autograd fault and offers the repaired cell."
    result = _Parser("%autofix", description=about, add_help=False, allow_abbrev=False)
    add = result.add_argument
    add("-h", "--help", action="store_true", help="show this")
    add("--offer", type=count, metavar="N", help="offer the repaired In[N] from the last report")
    add("--write", action="store_true", help="write the last report's repair of imported files")
    add("--pick", type=pick, action="append", default=[], metavar="[FINDING:]REPAIR", help="take this repair")
    add("--device", choices=get_args(Device), default=Options.device, help="cpu: run cells for a GPU on the CPU")
    add("--timeout", type=seconds, default=Options.timeout, metavar="SECONDS", help="the longest that a run may take")
    add("--budget", type=seconds, default=Options.budget, metavar="SECONDS", help="how long to go on past the fault")
    add("--steps", type=count, metavar="N", help="watch only the first updates")
    add("--detach-style", choices=get_args(DetachStyle), default=Options.detach_style, help="write .detach() or .data")
    add("--allow-network", action="store_true", help="let the cells use the network")
    add("--writable", type=Path, action="append", default=[], metavar="DIR", help="let the cells really write there")
    add("--sandbox", choices=get_args(Layer), help="use this layer, not the strongest that works")
    add("--allow-weak-sandbox", action="store_true", help="accept the layer under which native code can write files")
    return result


def parse(line: str) -> argparse.Namespace:
    try:
        return parser().parse_args(shlex.split(re.sub(r"(?:^|\s)#.*", "", line)))
    except ValueError as error:
        raise InputError(f"{error}.") from error


def options_of(given: argparse.Namespace) -> Options:
    writable = tuple(folder.expanduser().absolute() for folder in given.writable)
    access = Access(given.allow_network, writable, given.sandbox, given.allow_weak_sandbox)
    return Options(given.timeout, given.budget, given.steps, given.detach_style, access, device=given.device)
