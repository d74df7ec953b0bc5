"""Small models that several test files use."""

import numpy as np

import causalrep
from causalrep.simulate import LinearModel, graph_of


def graph(*families):
    """`graph("H1 > a b", "a b > c")`: every name on the left causes every name on the right."""
    sides = [[side.split() for side in family.split(">")] for family in families]
    return graph_of((parent, child) for parents, children in sides for parent in parents for child in children)


TWO_TRAITS = graph("H1 > a1 a2 a3 a4 H2", "H2 > b1 b2 b3 b4")
COLLIDER = graph("H1 > a1 a2 a3 a4", "H2 > b1 b2 b3 b4", "H1 H2 > H3", "H3 > c1 c2 c3 c4")


def sample(true, rows=2000, seed=0, **options):
    rng = np.random.default_rng(seed)
    return LinearModel.random(rng, true).sample(rng, rows, **options)


def fit(data, **options):
    return causalrep.discover(data, **{"resamples": 0, "jobs": 1, **options})


def fit_population(true, seed=0, n=10**7, **options):
    rng = np.random.default_rng(seed)
    covariance = LinearModel.random(rng, true).covariance()
    order = rng.permutation(covariance.columns)
    return fit(covariance.loc[order, order], n=n, **options)


def clusters(result):
    return {frozenset(edge.target for edge in result.graph.indicators(latent)) for latent in result.graph.latents}


def named(*groups):
    return {frozenset(group.split()) for group in groups}
