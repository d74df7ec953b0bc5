"""The options of `causalrep discover`, from the declarations of the methods."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from causalrep.cli.terminal import PATH, working
from causalrep.methods import METHODS
from causalrep.options import Options
from causalrep.settings import Setting, flag, settings_of


class WithSettings(click.Command):
    """A command that takes every setting of the built-in methods, and those of the installed one that it is given."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        declared = settings_of(Options)
        self.params += click_options({"method": declared["method"]} | declared)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        installed = ctx.meta.get("causalrep.installed", {})
        return [*(own for own in super().get_params(ctx) if own.name not in installed), *click_options(installed)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [part for word in args for part in (word.split("=", 1) if word.startswith("--method=") else [word])]
        for name in (name for before, name in pairwise(words) if before == "--method"):
            if name.lower() not in METHODS:
                from causalrep.registry import method_named

                with working():
                    ctx.meta["causalrep.installed"] = settings_of(method_named(name))
        rest = super().parse_args(ctx, args)
        # An option that was not typed is left to the method, whose default may be another than the command's.
        for name in [name for name in ctx.params if ctx.get_parameter_source(name) is ParameterSource.DEFAULT]:
            del ctx.params[name]
        return rest


def click_options(settings: Mapping[str, Setting]) -> list[click.Option]:
    """Return an option for each setting that can be typed."""
    return [_option(name, declared) for name, declared in settings.items() if declared.kind is not None]


def _option(name: str, declared: Setting) -> click.Option:
    if declared.kind is bool:
        spelling = f"{flag(name)}/{flag(f'no_{name}')}" if declared.default else flag(name)
        return click.Option([spelling], is_flag=True, help=declared.help)
    return click.Option(
        [flag(name)],
        type=PATH if declared.kind is Path else declared.kind if declared.kind in (int, float) else str,
        multiple=declared.kind is tuple,
        metavar=declared.metavar or "|".join(declared.choices) or None,
        help=declared.help,
    )
