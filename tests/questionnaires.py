"""Questionnaires with the blemishes of real ones, for any values of their traits."""

import numpy as np
import pandas as pd

LETTERS = "abcdefghijklmnop"


def traits(rng, rows, arrows, count):
    """Standardised variables. `arrows` maps (cause, effect) to a weight, and causes come first."""
    values = rng.normal(size=(rows, count))
    for effect in range(count):
        signal = sum(weight * values[:, cause] for (cause, end), weight in arrows.items() if end == effect)
        values[:, effect] = signal + np.sqrt(1 - np.var(signal)) * values[:, effect]
    return values


def responses(rng, z, items=6, instrument=0, loading=0.7):
    """Continuous responses with small cross-loadings and many minor factors, which no sparse graph fits."""
    fixed, k = np.random.default_rng(instrument), z.shape[1]
    own = np.repeat(np.eye(k), items, axis=0)
    loadings = own * fixed.uniform(loading - 0.1, loading + 0.1, own.shape) + (1 - own) * fixed.normal(
        0, 0.05, own.shape
    )
    minor = fixed.normal(0, 0.09, (len(own), len(own)))
    noise = rng.normal(size=(len(z), len(own))) @ (np.eye(len(own)) + minor * (24 / len(own)) ** 0.5 / 2.2)
    names = [f"{LETTERS[scale]}{item + 1}" for scale in range(k) for item in range(items)]
    return pd.DataFrame(z @ loadings.T + np.sqrt(1 - loading**2) * noise / noise.std(0), columns=names)


def rated(table, cuts=(-1.2, -0.4, 0.4, 1.2)):
    return pd.DataFrame(np.digitize(table, cuts) + 1, columns=table.columns)


def answers(rng, z, items=6, **others):
    return rated(responses(rng, z, items, **others))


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
