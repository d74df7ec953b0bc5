"""`combine` with the default method on real combinations left out of the fit, beside adding the single effects."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from common import print_table
from scipy import sparse

from causalrep import discover


def melanoma(path: Path, folds: int) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """Korkut et al. 2015: one row a `condition`, such as control, A or A+B. The pairs are left out fold by fold."""
    table = pd.read_csv(path)
    pairs = np.random.default_rng(0).permutation([label for label in table["condition"] if "+" in label]).tolist()
    return ((table, pairs[k::folds]) for k in range(folds))


def interferon(path: Path) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    """Kang et al. 2018 ran one stimulus, so a cell type other than CD4 T counts as a second perturbation."""
    cells = anndata.read_h5ad(path)
    kinds = cells.obs["cell_type"].astype(str).str.replace("+", "").replace("CD4 T cells", "control")
    labels = kinds.where(cells.obs["condition"] != "stim", (kinds + "+stim").replace("control+stim", "stim"))
    table = pd.DataFrame(sparse.csr_array(cells.X).toarray(), columns=cells.var_names).assign(
        condition=labels.to_numpy()
    )
    return ((table, [label]) for label in sorted(set(labels)) if "+" in label)


def run(name: str, splits: Iterator[tuple[pd.DataFrame, list[str]]], counts: bool) -> dict[str, object]:
    errors, inside, lowest, method = [], [], np.inf, ""
    for table, unseen in splits:
        is_unseen = table["condition"].isin(unseen)
        result = discover(table[~is_unseen], env="condition", control="control", counts=counts, resamples=0, jobs=1)
        found, method = result.combine(*unseen), result.method
        values = table.loc[is_unseen, found.predicted.columns]
        if counts:
            depth = result.details["combiner"]["conditions"]["depth"]
            values = np.log1p(values.div(values.sum(axis=1), axis=0) * depth)
        measured = values.groupby(table["condition"]).mean().loc[unseen].to_numpy()
        errors += [np.column_stack([((own - measured) ** 2).mean(axis=1) for own in (found.predicted, found.additive)])]
        inside += [((found.lower <= measured) & (measured <= found.upper)).to_numpy().ravel()]
        lowest = min(lowest, found.predicted.min(axis=None))
    squares = np.vstack(errors)
    predicted, additive = np.sqrt(squares.mean(0)).tolist()
    return {
        "data": name,
        "method": method,
        "left out": len(squares),
        "additive error": additive,
        "error": predicted,
        "ratio": predicted / additive,
        "worse than adding": int((squares[:, 0] > squares[:, 1] * (1 + 1e-9)).sum()),
        "worst ratio": float(np.sqrt(squares[:, 0] / squares[:, 1]).max()),
        "inside the interval": float(np.concatenate(inside).mean()),
        "lowest value": float(lowest),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--melanoma", type=Path, help="CellBox's table as CSV, with the column `condition`")
    parser.add_argument("--interferon", type=Path, help="counts as .h5ad, with `cell_type` and `condition` in obs")
    parser.add_argument("--folds", type=int, default=6)
    asked = parser.parse_args()
    if not (asked.melanoma or asked.interferon):
        parser.error("give --melanoma or --interferon")
    rows = [run("cellbox_melanoma", melanoma(asked.melanoma, asked.folds), False)] if asked.melanoma else []
    rows += [run("kang_interferon", interferon(asked.interferon), True)] if asked.interferon else []
    print_table(pd.DataFrame(rows))
