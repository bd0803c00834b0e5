"""Where typer's parsing needs help: defaults from the settings, and options that end at the script."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from autofix.model.job import InputError

TYPED_OPTIONS = "autofix.typed_options"
"""The key in `Context.meta` of our options as they were typed: a list of words for each."""


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise InputError("The working folder no longer exists.") from error


# `ctx` is Any because its class is click's in some versions of typer, and private in others.
class ConfiguredCommand(TyperCommand):
    """Takes the defaults of its options from `[tool.autofix]`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from autofix.fronts.cli.settings import load_settings

        ctx.default_map = load_settings(working_folder())
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:  # typer would make these exit code 1, which means "proposed"
            raise RuntimeError("lost contact with a process that autofix started") from error


class ScriptCommand(ConfiguredCommand):
    """Its options end at the script, at `-m MODULE` or at the command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (param for param in self.params if isinstance(param, TyperOption))
        typed, command = split_arguments(
            args, {name for option in options if not option.is_flag for name in option.opts}
        )
        ctx.meta[TYPED_OPTIONS] = typed
        words = [word for option in typed for word in option]
        return super().parse_args(ctx, [*words, "--", *command] if command else words)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", "(SCRIPT | -m MODULE | COMMAND)", "[ARGS]..."]


def split_arguments(args: list[str], take_a_value: Collection[str]) -> tuple[list[list[str]], list[str]]:
    """Our options, each with its value, and the command."""
    options = []
    while args and args[0].startswith("-") and args[0] not in ("-", "--") and not args[0].startswith("-m"):
        length = 2 if args[0] in take_a_value else 1
        options.append(args[:length])
        args = args[length:]
    if args[:1] == ["--"]:
        args = args[1:]
    if args and args[0].startswith("-m") and args[0] != "-m":
        args = ["-m", args[0][2:], *args[1:]]
    return options, args
