"""Do arrows replicate? Default settings on two disjoint halves of each real set, with latents matched by their scores.

Each SET is a folder with a data.csv. Every arrow of either half, other than loadings and a hierarchy's, is looked up
in the other half.
"""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table

import causalrep
from causalrep.confirm.stability import match
from causalrep.graph import Graph

FATES = ["repeated", "undirected", "absent", "reversed"]


def fates(graph: Graph, other: Graph) -> Counter[str]:
    counts = Counter[str]()
    for edge in graph.structural_edges():
        if edge.directed and edge.oriented_by != "hierarchy":
            again = other.edge(edge.source, edge.target)
            if again is None or not again.directed:
                counts["undirected" if again else "absent"] += 1
            else:
                counts["repeated" if again.source == edge.source else "reversed"] += 1
    return counts


def compare(table: pd.DataFrame, **options: object) -> Counter[str]:
    is_first = np.random.default_rng(0).permutation(len(table)) % 2 == 0
    first, second = (causalrep.discover(table[rows], **options) for rows in (is_first, ~is_first))
    names = {latent: f"only {latent}" for latent in second.graph.latents}
    if first.graph.latents and names:
        scores = [result.apply(table[is_first]).latents for result in (second, first)]
        pairs = match(*(np.nan_to_num(own.to_numpy(float)) for own in scores))
        names |= {second.graph.latents[i]: first.graph.latents[j] for i, j in pairs}
    renamed = second.graph.renamed(names)
    return fates(first.graph, renamed) + fates(renamed, first.graph)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--method")
    parser.add_argument("--resamples", type=int)
    parser.add_argument("--jobs", type=int)
    options = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    found = {folder.name: compare(pd.read_csv(folder / "data.csv"), **options) for folder in options.pop("sets")}
    found["all"] = sum(found.values(), Counter())
    rows = [(name, counts.total(), *(counts[fate] for fate in FATES)) for name, counts in found.items()]
    print_table(pd.DataFrame(rows, columns=["set", "arrows", *FATES]))
