"""Is stability informative? The share of found links and arrows that are true, by their stability, in small samples."""

from __future__ import annotations

import sys

import numpy as np
import pandas as pd
from common import print_table

from causalrep import Options
from causalrep.confirm.stability import with_stability
from causalrep.graph.matching import match_latents
from causalrep.methods.table import RLCD
from causalrep.simulate import LinearModel, as_items, measurement_graph, random_dag, random_hierarchy
from causalrep.study import read_study

FAMILIES = [
    (lambda rng: random_dag(rng, 10, 0.3), False),
    (lambda rng: random_hierarchy(rng, 3), False),
    (lambda rng: measurement_graph(rng, 4, 4, 0.5), False),
    (lambda rng: measurement_graph(rng, 4, 5, 0.5), True),
]


def print_by_band(figures: list[tuple[float, bool]], name: str) -> None:
    table = pd.DataFrame(figures, columns=[name, "true"])
    labels = ["to 0.25", "to 0.5", "below 0.75", "to 0.9", "above 0.9"]
    bands = pd.cut(table[name], [-1, 0.25, 0.5, 0.749, 0.9, 1], labels=labels)
    print_table(table.groupby(bands, observed=True)["true"].agg(found="size", true="mean").reset_index())


def main(seeds: int = 3) -> None:
    """Edges are counted before the confirm step takes any away. Loadings are left out."""
    links, arrows, method = [], [], RLCD(jobs=1)
    for family, (draw, ordinal) in enumerate(FAMILIES):
        for rows in (200, 500, 2000):
            for seed in range(seeds):
                rng = np.random.default_rng([family, rows, seed])
                true = draw(rng)
                table = LinearModel.random(rng, true, explained=(0.25, 0.6)).sample(rng, rows)
                study = read_study(as_items(rng, table, skipped=0.03) if ordinal else table, Options())
                estimate = method.fit(study)
                found = with_stability(estimate, method.route(estimate), study)[0].graph
                for edge in found.renamed(match_latents(found, true)).structural_edges():
                    links.append((edge.stability, true.edge(edge.source, edge.target) is not None))
                    if edge.directed:
                        arrows.append((edge.direction_stability, edge.target in true.children(edge.source)))
    print_by_band(links, "stability")
    print_by_band(arrows, "direction stability")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
