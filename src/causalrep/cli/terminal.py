"""Progress, errors and output, as every command shows them."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import click

from causalrep.errors import InputError
from causalrep.printing import visible, visible_lines
from causalrep.progress import reporting_to

if TYPE_CHECKING:
    from rich.console import RenderableType

# In a log, where a line cannot be redrawn, progress is noted at most this often.
SECONDS_BETWEEN_LINES = 5
PATH = click.Path(path_type=Path)


class BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def working() -> Iterator[None]:
    """Show progress and warnings on standard error, and turn an `InputError` into its message and exit code 2."""
    from rich.console import Console
    from rich.text import Text

    console, last_line = Console(stderr=True), monotonic()

    def show(activity: str) -> None:
        nonlocal last_line
        status.update(Text(activity))
        if not console.is_terminal and monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = monotonic()
            click.echo(f"{activity} ...", err=True)

    def warn(message: Warning | str, *_: object, **__: object) -> None:
        console.print(Text(visible(f"Warning: {message}")), soft_wrap=True)

    try:
        with console.status("Starting") as status, reporting_to(show), warnings.catch_warnings():
            warnings.showwarning = warn
            yield
    except InputError as error:
        raise BadInput(str(error)) from error


def show(*parts: RenderableType) -> None:
    """Print. A plain string is text, never markup or a terminal's codes."""
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    for part in parts:
        console.print(visible_lines(part) if isinstance(part, str) else part)
