"""The default method on real questionnaires, beside parallel analysis and MAP with promax.

    questionnaires.py FOLDER [FOLDER ...]

Each folder has `data.csv` and a `truth.json` whose `item_to_trait` is the published key. The figure is the share of
items that sit with their trait, one latent a trait, where a higher latent may stand for its facets. The peers are
those of R's psych (`fa.parallel`, `fa` with promax), so `Rscript` must be on the path.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import print_table
from scipy.optimize import linear_sum_assignment

import causalrep

PSYCH = """
suppressMessages(library(psych)); set.seed(0); pdf(NULL); options(mc.cores = 1)
paths <- commandArgs(TRUE); x <- read.csv(paths[1]); r <- cor(x, use = "pairwise"); most <- min(30, ncol(x) %/% 2)
invisible(capture.output(parallel <- fa.parallel(r, nrow(x), fa = "pc", n.iter = 5, plot = FALSE)$ncomp))
e <- eigen(r)
left <- function(k) { a <- e$vectors[, 1:k, drop = FALSE]; cov2cor(r - a %*% (e$values[1:k] * t(a))) }
map <- which.min(sapply(1:most, function(k) sum(left(k)^2)))
homes <- function(k) max.col(abs(unclass(fa(r, max(k, 1), n.obs = nrow(x), fm = "pa", rotate = "Promax")$loadings)))
write.csv(data.frame(parallel = homes(parallel), map = homes(map)), paths[2], row.names = FALSE)
"""


def keyed(homes: pd.Series, key: pd.Series) -> float:
    counts = pd.crosstab(homes, key).to_numpy()
    return float(counts[linear_sum_assignment(-counts)].sum() / len(key))


def ours(table: pd.DataFrame, key: pd.Series) -> tuple[float, int]:
    graph = causalrep.discover(table, resamples=0).graph
    loadings = sorted((edge for name in graph.latents for edge in graph.indicators(name)), key=lambda e: abs(e.weight))
    homes = pd.Series({edge.target: edge.source for edge in loadings})
    above = {edge.target: edge.source for edge in graph if edge.oriented_by == "hierarchy"}
    return max(keyed(homes, key), keyed(homes.map(lambda name: above.get(name, name)), key)), homes.nunique()


def peers(table: pd.DataFrame) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        given, found = Path(scratch, "data.csv"), Path(scratch, "homes.csv")
        table.to_csv(given, index=False)
        Path(scratch, "peers.R").write_text(PSYCH)
        subprocess.run(["Rscript", Path(scratch, "peers.R"), given, found], check=True, capture_output=True)
        return pd.read_csv(found).set_axis(table.columns)


if __name__ == "__main__":
    lines = []
    for folder in map(Path, sys.argv[1:]):
        key = pd.Series(json.loads((folder / "truth.json").read_text())["item_to_trait"])
        table = pd.read_csv(folder / "data.csv")[key.index]
        found = {"ours": ours(table, key)}
        found |= {name: (keyed(homes, key), homes.nunique()) for name, homes in peers(table).items()}
        sizes = {"set": folder.name, "rows": len(table), "items": len(key), "traits": key.nunique()}
        lines.append(sizes | {name: f"{share:.2f} ({count})" for name, (share, count) in found.items()})
    print_table(pd.DataFrame(lines))
