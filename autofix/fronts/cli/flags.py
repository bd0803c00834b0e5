"""The options that several commands share."""

import functools
import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from autofix.kinds import page_path
from autofix.model.job import Access, DetachStyle, Device, InputError, Layer, Options

Format = Literal["text", "json", "sarif", "github"]
Requirement = Literal["sound", "exact"]

_LONGEST_WAIT = 1_000_000  # system calls overflow on a timeout of some weeks
SECONDS = f"a number of seconds above 0, up to {_LONGEST_WAIT}"
PICK = re.compile(r"(?:([1-9][0-9]{0,5}):)?([1-9][0-9]{0,5})")


def is_seconds(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= _LONGEST_WAIT


def _check_seconds(value: float) -> float:
    if not is_seconds(value):
        raise typer.BadParameter(f"{value:g} is not {SECONDS}.")
    return value


def _check_picks(picks: list[str] | None) -> list[str] | None:
    for pick in picks or ():
        if not PICK.fullmatch(pick):
            raise typer.BadParameter(f"{pick!r} is not REPAIR or FINDING:REPAIR, both counted from 1.")
    return picks


def _check_kinds(typed: list[str] | None) -> list[str]:
    kinds = [kind.strip() for word in typed or () for kind in word.split(",")]
    for kind in kinds:
        try:
            page_path(kind)
        except InputError as error:
            raise typer.BadParameter(str(error)) from None
    return kinds


Python = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The interpreter that runs the script.  [default: the active one]")
]
SandboxLayer = Annotated[Layer | None, typer.Option(help="Use this layer, not the strongest that works.")]
Network = Annotated[
    bool, typer.Option("--allow-network/--no-network", show_default=False, help="Let the script use the network.")
]
Writable = Annotated[
    list[Path] | None, typer.Option(metavar="DIR", help="Let the script really write to this folder. Repeatable.")
]
WeakConsent = Annotated[
    bool,
    typer.Option(
        "--allow-weak-sandbox/--no-weak-sandbox",
        show_default=False,
        help="Accept a sandbox that lets side effects out, such as the `redirect` layer.",
    ),
]
Picks = Annotated[
    list[str] | None,
    typer.Option(
        "--pick",
        metavar="[FINDING:]REPAIR",
        callback=_check_picks,
        help="Take this repair, not the default, by its number in the report. Repeatable.",
    ),
]


@dataclass(frozen=True)
class RunFlags:
    """What every command that runs a script takes."""

    context: typer.Context
    command: Annotated[list[str] | None, typer.Argument(hidden=True, help="The words that start the job.")] = None
    python: Python = None
    device: Annotated[Device, typer.Option(help="`cpu` runs a script for CUDA or MPS on the CPU.")] = Options.device
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", callback=_check_seconds, help="The longest that one run may take.")
    ] = Options.timeout
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", callback=_check_seconds, help="How long a run goes on past the fault.")
    ] = Options.budget
    detach_style: Annotated[DetachStyle, typer.Option(help="Write `.detach()` or `.data`.")] = Options.detach_style
    format: Annotated[Format, typer.Option(help="What goes to standard output.")] = "text"
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", callback=_check_kinds, help="Report only these kinds of fault. Repeatable."),
    ] = None
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", callback=_check_kinds, help="Do not report these kinds. Repeatable."),
    ] = None
    allow_network: Network = False
    writable: Writable = None
    sandbox: SandboxLayer = None
    allow_weak_sandbox: WeakConsent = False
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Diagnose from what `autofix trace` recorded. The script is then optional."),
    ] = None

    def options(self, cwd: Path, steps: int | None = None, sizes: bool = False) -> Options:
        select, ignore = frozenset(self.select or ()), frozenset(self.ignore or ())
        # A flag wins over a setting.
        if (source := self.context.get_parameter_source("select")) and source.name == "COMMANDLINE":
            ignore -= select if "ignore" in self.access(cwd).settings else frozenset()
        if select and select <= ignore:
            raise InputError("Every kind that is selected is also ignored, so nothing would be reported.")
        access = self.access(cwd)
        return Options(self.timeout, self.budget, steps, self.detach_style, access, select, ignore, sizes, self.device)

    def access(self, cwd: Path) -> Access:
        settings = self.context.default_map or {}
        sources = {name: self.context.get_parameter_source(name) for name in settings}
        return Access(
            network=self.allow_network,
            writable=tuple(cwd / folder for folder in self.writable or ()),
            layer=self.sandbox,
            weak_consent=self.allow_weak_sandbox,
            settings_file=settings.get("settings_file"),
            settings=frozenset(name for name, source in sources.items() if source and source.name == "DEFAULT_MAP"),
        )


def runs_a_script(command: Callable[..., int], without: Collection[str] = ("trace",)) -> Callable[..., None]:
    """Makes a typer command of a function that takes `RunFlags` and its own options, and returns the exit code."""
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    shared = {name: each for name, each in inspect.signature(RunFlags).parameters.items() if name not in without}
    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*own, *shared.values())]

    @functools.wraps(command)
    def run(**values: object) -> None:
        flags = RunFlags(**{name: values.pop(name) for name in shared})  # type: ignore[arg-type]
        raise typer.Exit(command(flags, **values))

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


runs_a_script_or_reads_a_trace = functools.partial(runs_a_script, without=())
