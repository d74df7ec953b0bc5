"""Simulated questionnaires, and what a result on one says in terms of its true traits."""

import pandas as pd

from causalrep.simulate.questionnaires import answers, rated, responses, traits

__all__ = ["LETTERS", "answers", "letters", "links", "rated", "responses", "traits"]

LETTERS = "abcdefghijklmnop"


def letters(result):
    """Each scale's letter, or its letters if it has the items of several traits."""
    crossed = result.graph.cross_loadings()
    loadings = [edge for latent in result.graph.latents for edge in result.graph.indicators(latent)]
    homes = pd.Series({edge.target: edge.source for edge in loadings if edge not in crossed}, dtype=object)
    homes = homes[[name[0] in LETTERS and name[1:].isdigit() for name in homes.index]]
    return {latent: "".join(sorted({item[0] for item in own.index})) for latent, own in homes.groupby(homes)}


def links(result):
    """The edges above the items, with each scale under its letter, as "a -> b" or "a -- b"."""
    graph = result.graph.renamed(letters(result))
    return {
        f"{edge.source} -> {edge.target}" + f" (lag {edge.lag})" * bool(edge.lag)
        if edge.directed
        else " -- ".join(sorted((edge.source, edge.target)))
        for edge in graph.structural_edges()
    }
