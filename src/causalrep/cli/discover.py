"""`causalrep discover` and `causalrep example`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import causalrep
from causalrep.cli.terminal import PATH, show, working
from causalrep.examples import EXAMPLES, find_example

if TYPE_CHECKING:
    from causalrep.result import Result


@click.command()
@click.argument("data", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the result files.")
@click.option("--method", metavar="NAME", help="See `causalrep methods`. Default: chosen from the design.")
@click.option("--env", metavar="COL", help="The column that names each row's environment.")
@click.option("--control", metavar="LABELS", multiple=True, help="The rows without an intervention: labels, or 'NT_*'.")
@click.option("--target", metavar="COL", help="The column whose causes are wanted, or that is to be predicted.")
@click.option("--time", metavar="COL", help="The column with each row's time: numbers or dates. Or two, as Date,Time.")
@click.option("--series", metavar="COL", help="With --time: the column that names each row's series.")
@click.option("--max-lag", type=int, metavar="STEPS", help="With --time: the longest lag to try. Default: 2.")
@click.option("--aux", metavar="COL", help="A continuous side variable with which the latents change.")
@click.option("--pair", metavar="COL", help="The id that the two rows of a pair share. The earlier row is before.")
@click.option("--labels", metavar="NAMES", multiple=True, help="Columns that hold known concepts, for training.")
@click.option("--backbone", metavar="NAME", help="For images: a pretrained model on huggingface.co, or its folder.")
@click.option("--sparsity", type=float, help="For translate: how much a changing component costs; 0 is nothing.")
@click.option("--beta", type=float, help="For vae: the weight of the prior; 0 is a plain autoencoder. Default: 1.")
@click.option("--device", metavar="cpu|cuda", help="Where a neural method trains. Default: cpu.")
@click.option("--nonlinear", is_flag=True, help="Use tests that allow nonlinear relations.")
@click.option("--interventions", metavar="soft|hard", help="Hard ones cut a latent off from its causes. Default: soft.")
@click.option("--counts", is_flag=True, help="The columns are counts, such as reads of genes.")
@click.option("--columns", metavar="NAMES", multiple=True, help="Use only these: names or patterns, as 'E*,N*'.")
@click.option("--exclude", metavar="NAMES", multiple=True, help="Leave these out: names or patterns.")
@click.option("--missing", metavar="VALUE", multiple=True, help="A code that means skipped, such as 0 or -99.")
@click.option(
    "--types", metavar="NAMES=TYPE", multiple=True, help="continuous, ordinal, binary, nominal, or 'Low<Mid<High'."
)
@click.option("--covariates", metavar="NAMES", multiple=True, help="Columns to adjust for.")
@click.option("--id", metavar="COL", help="The column that names each row; copied to rows.csv.")
@click.option("--unit", metavar="COL", help="The independent unit, such as a person, where one has several rows.")
@click.option("--n", type=int, metavar="ROWS", help="DATA is a covariance or correlation matrix of this many rows.")
@click.option("--latents", type=int, metavar="K", help="How many latents. Default: estimated.")
@click.option("--knowledge", type=PATH, metavar="FILE", help="Known edges, tiers and clusters, in TOML.")
@click.option(
    "--array", metavar="NAME", help="The array in an .npz, the sheet in a workbook, or the layer in an .h5ad."
)
@click.option("--encoding", metavar="NAME", help="Of a text file that is neither Unicode nor Windows Western.")
@click.option(
    "--resamples",
    type=int,
    help="Refits for stability; 0 turns it off. Default: 20 halves of the rows, or 1 more restart if neural.",
)
@click.option("--jobs", type=int, help="Cores for the resamples. Default: all.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, whose workers then do the heavy work.")
@click.option("--seed", type=int, help="For all that is random. Default: 0.")
def discover(data: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Fit DATA, print a summary and write the result files. Several tables are unpaired domains.

    Pictures are an .npy or .npz array, a table with a column of paths, or a folder.
    """
    with working():
        from causalrep.folder import check_folder

        check_folder(out, data)
        result = causalrep.discover(data, **options)
        result.save(out)
    _present(result, out)


@click.command()
@click.argument("name", required=False)
@click.option("--out", type=PATH, metavar="DIR", help="Also write the result files to this folder.")
def example(name: str | None, out: Path | None) -> None:
    """List the worked examples, or run the one called NAME."""
    if name is None:
        show(*(f"{name}: {entry.about}\n" for name, entry in EXAMPLES.items()), "Run one: causalrep example NAME")
        return
    with working():
        result = causalrep.example(name)
        if out:
            result.save(out)
    show(f"{find_example(name).about}\n")
    _present(result, out)


def _present(result: Result, out: Path | None) -> None:
    from causalrep.result.summary import summary

    show(summary(result), *([f"\nThe result files are in {out}"] if out else []))
