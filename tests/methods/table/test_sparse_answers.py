"""Rare answers, and items that were never seen together."""

import numpy as np
import pandas as pd
import pytest

from causalrep import InputError, discover
from causalrep.stats.polychoric import polychoric


def chain(seed, rows, each, loading=0.8):
    """Three traits in a chain, and their items A0, A1, ..., C0, ..."""
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal(np.zeros(3), 0.5 ** np.abs(np.subtract.outer(range(3), range(3))), rows)
    x = loading * traits.repeat(each, 1) + (1 - loading**2) ** 0.5 * rng.normal(size=(rows, 3 * each))
    return traits, pd.DataFrame(x, columns=[f"{name}{k}" for name in "ABC" for k in range(each)])


def rated(table):
    return table.apply(lambda column: np.digitize(column, (-1.3, -0.45, 0.45, 1.3)) + 1.0)


def clusters(result):
    return sorted(sorted(edge.target for edge in result.graph.indicators(latent)) for latent in result.graph.latents)


def scales(table):
    return [sorted(table.filter(like=name)) for name in "ABC"]


def test_an_empty_cell_gets_half_a_row_with_the_margins_kept():
    tables = np.array([[[500.0, 400], [0, 100]], [[499.5, 400.5], [0.5, 99.5]]])
    empty, mended = polychoric(tables).correlations
    assert empty == pytest.approx(mended) and empty < 0.85


def test_polychoric_variances_are_those_of_repeated_samples():
    rng = np.random.default_rng(0)
    z = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (400, 2000)) > 1.7
    found = polychoric(
        np.array([np.bincount(2 * a + b, minlength=4).reshape(2, 2) for a, b in z.swapaxes(1, 2)], float)
    )
    assert found.variances.mean() / 2000 == pytest.approx(found.correlations.var(), rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_rare_symptoms_keep_their_latents(seed):
    _, table = chain(seed, 1500, 4)
    assert clusters(discover(1 * (table > 1.7), resamples=0)) == scales(table)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("design", ["anchors", "chain of forms"])
def test_booklets_give_the_graph_the_weights_and_the_scores(seed, design):
    traits, table = chain(seed, 3000, 8)
    form, item = np.arange(3000)[:, None] % 3, np.arange(24) % 8
    asked = (item < 2) | (item // 2 == form + 1) if design == "anchors" else np.isin(item // 2 - form, (0, 1))
    result = discover(rated(table).where(asked), resamples=0)
    assert clusters(result) == scales(table)
    assert [abs(edge.weight) for edge in result.graph.structural_edges()] == pytest.approx([0.5, 0.5], abs=0.08)
    assert result.details["fit"]["df"] == 24 * 23 // 2 - 26 - 3 * 36
    assert np.abs(np.corrcoef(traits.T, result.latents.T)[:3, 3:]).max(1).min() > 0.88


@pytest.mark.parametrize("seed", range(2))
def test_follow_up_questions_are_fitted_and_scored_on_the_scale_of_all(seed):
    traits, table = chain(seed, 3000, 6)
    asked = table.A0 > 0.3
    answers = rated(table).assign(A0=1 * asked)
    answers.loc[~asked, ["A3", "A4", "A5"]] = np.nan
    result = discover(answers, resamples=0)
    assert clusters(result) == scales(table)
    scores = result.latents[result.graph.parents("A1")[0]]
    assert scores[asked].mean() == pytest.approx(traits[asked, 0].mean(), abs=0.1)


@pytest.mark.parametrize("shared", ["", "B"])
def test_forms_whose_overlap_identifies_nothing_are_refused(shared):
    _, table = chain(0, 2000, 4)
    table.loc[:999, scales(table)[0]] = table.loc[1000:, scales(table)[2]] = np.nan
    with pytest.raises(InputError, match=r"'A\d' and 'C\d' are never seen together"):
        discover(table.filter(regex=f"[AC{shared}]"), resamples=0)


def test_follow_ups_that_only_their_gate_could_explain_are_refused():
    _, table = chain(0, 1000, 4)
    answers = table[["A1", "A2"]].where(table.A0 > 0).assign(A0=table.A0 > 0)
    with pytest.raises(InputError, match="'A1' has values only for one answer to 'A0'"):
        discover(answers, resamples=0)
