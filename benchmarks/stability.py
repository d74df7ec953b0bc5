"""Is stability informative? The share of found edges that are true, by their stability, in small samples."""

from __future__ import annotations

import numpy as np
import pandas as pd
from common import print_table

import causalrep
from causalrep.graph.matching import match_latents
from causalrep.simulate import LinearModel, as_items, measurement_graph, random_dag, random_hierarchy

FAMILIES = [
    (lambda rng: random_dag(rng, 10, 0.3), False),
    (lambda rng: random_hierarchy(rng, 3), False),
    (lambda rng: measurement_graph(rng, 4, 4, 0.5), False),
    (lambda rng: measurement_graph(rng, 4, 5, 0.5), True),
]


def main(seeds: int = 3) -> None:
    edges = []
    for family, (draw, ordinal) in enumerate(FAMILIES):
        for rows in (200, 500, 2000):
            for seed in range(seeds):
                rng = np.random.default_rng([family, rows, seed])
                true = draw(rng)
                table = LinearModel.random(rng, true, explained=(0.25, 0.6)).sample(rng, rows)
                found = causalrep.discover(as_items(rng, table, skipped=0.03) if ordinal else table).graph
                found = found.renamed(match_latents(found, true))
                edges += [(edge.stability, true.edge(edge.source, edge.target) is not None) for edge in found]
    table = pd.DataFrame(edges, columns=["stability", "true"])
    bands = pd.cut(table["stability"], [-1, 0.5, 0.7, 0.9, 1], labels=["to 0.5", "to 0.7", "to 0.9", "above 0.9"])
    print_table(table.groupby(bands, observed=True)["true"].agg(edges="size", true="mean").reset_index())


if __name__ == "__main__":
    main()
