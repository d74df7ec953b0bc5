"""`causalrep benchmark`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from causalrep.cli.terminal import PATH, show, working


@click.command()
@click.argument("scenarios", nargs=-1)
@click.option("--out", type=PATH, metavar="DIR", default="causalrep-benchmark", show_default=True, help="Resumes here.")
@click.option("--method", "methods", metavar="NAME", multiple=True, help="Built in or installed; all; or none.")
@click.option("--peer", "peers", metavar="NAME", multiple=True, help="Or none. Default: all that are installed.")
@click.option("--estimator", "estimators", metavar="FILE.py:NAME", multiple=True, help="A Method, class or function.")
@click.option("--seeds", type=int, help="Data sets for each scenario. Default: 3.")
@click.option("--first-seed", type=int, help="Default: 0.")
@click.option("--rows", type=int, help="As for simulate. Default: each scenario's own.")
@click.option("--resamples", type=int, help="As for discover. Default: 0, or for a neural method its own default.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="For a run of a peer or estimator. Default: 30.")
def benchmark(scenarios: tuple[str, ...], out: Path, **options: Any) -> None:
    """Run methods, peers and your estimators on the same simulated data, and write tables and plots.

    SCENARIOS are names or patterns, as 'interventions*'; see `causalrep simulate --all`. Without any, a --method
    runs on all that suit it; without that, each design's default runs on a selection, which takes a few minutes.
    """
    with working():
        from causalrep.benchmark.comparison import benchmark

        given = {name: value for name, value in options.items() if value not in (None, ())}
        comparison = benchmark(scenarios, out=out, **given)
    click.echo(f"{comparison}\n")
    show(f"The tables, the plots and benchmark.html are in {out}")
