"""A total goes, and never one of its items."""

import numpy as np
import pandas as pd
import pytest

from causalrep import InputError, discover
from causalrep.cleaning.totals import totals
from causalrep.methods import METHODS
from causalrep.options import Options
from causalrep.study import read_study


def items(seed, rows=800, loading=0.75, rated=True, skipped=0.0):
    rng = np.random.default_rng(seed)
    traits = (0.5 * rng.normal(size=(rows, 1)) + 0.85 * rng.normal(size=(rows, 3))).repeat([4, 5, 6], 1)
    x = loading * traits + (1 - loading**2) ** 0.5 * rng.normal(size=traits.shape)
    x = np.digitize(x, (-1.3, -0.45, 0.45, 1.3)) + 1.0 if rated else x
    table = pd.DataFrame(x, columns=[f"{name}{k}" for name, count in zip("abc", (4, 5, 6)) for k in range(count)])
    return table.mask(rng.random(x.shape) < skipped)


def scale(table, name):
    return table.filter(regex=rf"^{name}\d")


def found(table, method="rlcd", **options):
    return totals(read_study(table, Options.of(options)), METHODS[method]())


DERIVED = {
    "sum": lambda t: {"T": scale(t, "a").sum(axis=1)},
    "sum of whole rows": lambda t: {"T": scale(t, "c").sum(axis=1, skipna=False)},
    "rounded mean": lambda t: {"T": scale(t, "b").mean(axis=1).round(1)},
    "whole mean": lambda t: {"T": scale(t, "a").mean(axis=1).round()},
    "subscales and all": lambda t: {name.upper(): scale(t, name).sum(axis=1) for name in "abc"} | {"T": t.sum(axis=1)},
    "rounded means": lambda t: {n.upper(): scale(t, n).mean(axis=1).round(2) for n in "abc"} | {"T": t.mean(axis=1)},
}


@pytest.mark.parametrize("kind", DERIVED)
@pytest.mark.parametrize(("rated", "skipped"), [(True, 0), (True, 0.03), (True, 0.15), (False, 0)])
@pytest.mark.parametrize("seed", range(2))
def test_totals_are_found_in_any_order_and_keying(kind, rated, skipped, seed):
    table = items(seed, rated=rated, skipped=skipped)
    derived = DERIVED[kind](table)
    table = table.assign(**derived, a1=6 - table.a1, b0=6 - table.b0).sample(frac=1, axis=1, random_state=seed)
    assert set(found(table)) == set(found(table, "vae")) == set(derived)


@pytest.mark.parametrize("seed", range(3))
def test_measurements_are_no_totals(seed):
    rng, table = np.random.default_rng(seed), items(seed, rated=False)
    effect = table.assign(y=table.a0 + table.a1 + table.a2 + 0.2 * rng.normal(size=len(table))).round(2)
    mixing = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 7))
    assert found(effect) == found(items(seed, loading=0.98)) == found(1 * (table > 1.7)) == found(mixing, "vae") == {}


@pytest.mark.parametrize("seed", range(5))
def test_totals_are_found_in_a_rounded_matrix(seed):
    table = items(seed)
    derived = DERIVED["subscales and all"](table)
    assert set(found(table.assign(**derived).corr().round(2), n=800)) == set(derived)
    assert found(items(seed, loading=0.95).corr().round(2), n=800) == {}


def test_the_result_is_that_of_the_items_alone():
    table = items(0)
    result = discover(table.assign(**DERIVED["rounded mean"](table)), resamples=0)
    assert result.data.left_out == {"T": "a total or mean of b0, b1, b2, b3 and b4"}
    assert result.graph == discover(table, resamples=0).graph
    np.testing.assert_allclose(result.apply(table).latents, result.latents)


def test_a_total_does_not_stop_cdnod():
    table = scale(items(0, rated=False), "a")
    result = discover(table.assign(T=table.sum(axis=1), site=[0, 1] * 400), method="cdnod", env="site", resamples=0)
    assert list(result.data.left_out) == ["T"]


def test_shares_and_differences_are_refused_because_any_column_may_be_the_derived_one():
    shares, table = np.random.default_rng(0).dirichlet([2, 3, 4, 5], 300), items(0, rated=False)
    for data in (shares, table.assign(gain=table.a1 - table.a0)):
        with pytest.raises(InputError, match="is a weighted sum of"):
            discover(data, resamples=0)
