"""The dense mixing finds the span of the latents, whatever the presentation, and invents no dimension."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save
from scipy import sparse

from causalrep.errors import InputError
from causalrep.measure.mixing import DenseMixing, measure_mixing, sample
from causalrep.study.study import Column, Study


def study_of(values, covariates=None):
    terms = () if covariates is None else tuple(Column(f"c{j}") for j in range(covariates.shape[1]))
    columns = tuple(Column(f"x{j}") for j in range(values.shape[1]))
    return Study(columns, values.shape[0], values, covariates=terms, covariate_values=covariates)


def latents(rng, rows, count, correlation=0.3):
    """Group g > 0 narrows and shifts latent g - 1."""
    groups = np.arange(rows) % (count + 1)
    z = np.sqrt(1 - correlation) * rng.normal(size=(rows, count)) + np.sqrt(correlation) * rng.normal(size=(rows, 1))
    hit = groups[:, None] == np.arange(1, count + 1)
    return np.where(hit, 0.4 * z - 1, z), groups


def noisy(rng, z, columns):
    return z @ rng.normal(size=(z.shape[1], columns)) + rng.uniform(0.3, 0.7, columns) * rng.normal(
        size=(len(z), columns)
    )


def sequenced(rng, z, genes=200, offset=0.0):
    rates = np.exp(rng.normal(size=genes) + z @ rng.normal(0, 0.3, (z.shape[1], genes)) + offset)
    rates *= rng.lognormal(np.log(1500), 0.4, (len(z), 1)) / rates.sum(1, keepdims=True)
    return rng.poisson(rates * rng.gamma(10, 0.1, rates.shape)).astype(float)


def residuals(scores, z):
    design = np.column_stack([np.ones(len(z)), scores])
    return z - design @ np.linalg.lstsq(design, z)[0]


def recovered(scores, z):
    """The least share of a column of `z` that is linear in the scores."""
    return (1 - residuals(scores, z).var(0) / z.var(0)).min()


@pytest.mark.parametrize("digits", [17, 9, 4])
@pytest.mark.parametrize("columns", [6, 200])
def test_low_rank_survives_rounding_and_a_clamped_latent(digits, columns):
    rng = np.random.default_rng(0)
    z, groups = latents(rng, 400, 4)
    z[groups == 1, 0] = 2
    values = np.vectorize(lambda x: float(f"{x:.{digits}g}"))(z @ rng.normal(size=(4, columns)))
    found = measure_mixing(study_of(values), groups)
    assert found.scores.shape == (400, 4)
    assert recovered(found.scores, z) > 1 - 1e-5
    assert not found.noise.any()


@pytest.mark.parametrize(
    ("rows", "columns", "count", "correlation"),
    [(3000, 12, 4, 0.3), (2000, 60, 5, 0.9), (1500, 300, 10, 0.9), (300, 2000, 20, 0.3), (30, 100, 2, 0.3)],
)
@pytest.mark.parametrize("seed", range(3))
def test_noisy_columns_give_the_number_of_latents(rows, columns, count, correlation, seed):
    rng = np.random.default_rng(seed)
    z, groups = latents(rng, rows, count, correlation)
    found = measure_mixing(study_of(noisy(rng, z, columns)), groups)
    assert found.scores.shape[1] == count
    assert recovered(found.scores, z) > 0.85


@pytest.mark.parametrize("counts", [False, True])
def test_noise_is_the_scores_error(counts):
    rng = np.random.default_rng(1)
    z, groups = latents(rng, 4000, 3)
    found = measure_mixing(study_of(sequenced(rng, z) if counts else noisy(rng, z, 20)), groups, counts, None)
    assert found.scores.shape[1] == 3
    assert recovered(found.scores, z) > 0.94
    error = np.cov(residuals(z, found.scores).T)
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(found.noise.mean(0), error)).real, 1, atol=0.2)


@pytest.mark.parametrize("mixed", [False, True])
def test_as_many_latents_as_columns_are_all_kept(mixed):
    rng = np.random.default_rng(2)
    z, groups = latents(rng, 5000, 7, 0.6)
    found = measure_mixing(study_of(z @ rng.normal(size=(7, 7)) if mixed else z), groups)
    assert recovered(found.scores, z) == pytest.approx(1)
    assert not found.noise.any()


def test_fewer_dimensions_are_those_that_change_not_the_largest():
    rng = np.random.default_rng(3)
    groups = np.arange(6000) % 3
    z = rng.normal(size=(6000, 5)) * [1, 1, 10, 10, 10]
    z[groups == 1, 0] += 2
    z[groups == 2, 1] *= 3
    study = study_of(z @ rng.normal(size=(5, 5)))
    found = measure_mixing(study, groups, False, 2)
    assert recovered(found.scores, z[:, :2]) > 0.98
    moved = study_of(found.model.shifted(study, np.ones((6000, 2))))
    np.testing.assert_allclose(found.model.transform(moved), found.scores + 1, atol=1e-6)


@pytest.mark.parametrize("counts", [False, True])
def test_more_dimensions_can_be_asked_for(counts):
    rng = np.random.default_rng(4)
    z, groups = latents(rng, 900, 2)
    found = measure_mixing(study_of(sequenced(rng, z) if counts else noisy(rng, z, 50)), groups, counts, 5)
    assert found.scores.shape[1] == 5
    assert recovered(found.scores, z) > 0.9


def test_more_dimensions_than_the_rank_are_refused():
    rng = np.random.default_rng(4)
    z, groups = latents(rng, 300, 2)
    with pytest.raises(InputError, match="at most 2"):
        measure_mixing(study_of(z @ rng.normal(size=(2, 8))), groups, False, 3)


@pytest.mark.parametrize("counts", [False, True])
def test_a_shift_too_weak_for_a_factor_is_added_but_shuffled_labels_add_nothing(counts):
    rng = np.random.default_rng(5)
    z, groups = latents(rng, 6000, 2)
    groups[:300] = 3
    shift = np.outer(groups == 3, rng.choice([-1, 1], 100)) * 0.12
    study = study_of(sequenced(rng, z, 100, shift) if counts else noisy(rng, z, 100) + shift)
    found = measure_mixing(study, groups, counts, None)
    assert found.scores.shape[1] == 3
    assert recovered(found.scores, (groups == 3)[:, None] * 1.0) > 0.15
    assert measure_mixing(study, rng.permutation(groups), counts, None).scores.shape[1] == 2


@pytest.mark.parametrize("counts", [False, True])
def test_independent_columns_give_no_dimension(counts):
    rng = np.random.default_rng(6)
    values = rng.poisson(rng.lognormal(0, 1, 80) * rng.lognormal(0, 0.5, (900, 1) if counts else 80), (900, 80))
    assert measure_mixing(study_of(values.astype(float)), np.arange(900) % 3, counts, None).scores.shape == (900, 0)


@pytest.mark.parametrize("kind", ["scattered", "blocks", "exact", "few", "counts"])
def test_gaps_invent_no_dimension_and_lose_no_row(kind):
    rng = np.random.default_rng(7)
    z, groups = latents(rng, 1200, 3)
    values = noisy(rng, z, 14 if kind == "few" else 60)
    values = {"exact": z @ rng.normal(size=(3, 60)), "counts": sequenced(rng, z)}.get(kind, values)
    values[rng.random(values.shape) < 0.2] = np.nan
    if kind == "blocks":
        values[groups == 1, :30] = values[groups == 2, 30:] = np.nan
    values[0] = np.nan
    found = measure_mixing(study_of(values), groups, kind == "counts", None)
    assert found.scores.shape[1] == 3
    assert np.isnan(found.scores[0]).all()
    assert recovered(found.scores[1:], z[1:]) > 0.9


@pytest.mark.parametrize("counts", [False, True])
def test_a_batch_is_removed_and_the_groups_effects_stay(counts):
    rng = np.random.default_rng(8)
    z, groups = latents(rng, 2400, 3)
    batch = (rng.random(2400) < np.where(groups == 1, 0.85, 0.3)).astype(float)
    effect = np.outer(batch, rng.normal(0, 0.7, 200))
    values = sequenced(rng, z, 200, effect) if counts else noisy(rng, z, 200) + effect
    covariates = np.column_stack([batch, groups == 2])
    covariates[:40, 0] = np.nan
    found = measure_mixing(study_of(values, covariates), groups, counts, None)
    assert found.scores.shape[1] == 3
    assert recovered(found.scores[40:], z[40:]) > 0.94
    assert np.isfinite(found.scores).all()
    assert "could not be removed" in found.note


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([12, 60, 170]), st.booleans())
def test_order_and_units_change_only_the_basis(seed, columns, counts):
    rng = np.random.default_rng(seed)
    z, groups = latents(rng, 900, 2)
    values = sequenced(rng, z, columns) if counts else noisy(rng, z, columns)
    rows, order = rng.permutation(900), rng.permutation(columns)
    other = values if counts else values * rng.lognormal(0, 3, columns) + rng.normal(size=columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "SAMPLE_ROWS", (500, 500))
        first = measure_mixing(study_of(values), groups, counts, None)
        second = measure_mixing(study_of(other[rows][:, order]), groups[rows], counts, None)
    assert first.scores.shape == second.scores.shape
    assert recovered(first.scores[rows], second.scores) > 1 - 1e-6


@pytest.mark.parametrize("counts", [False, True])
def test_a_resample_with_repeated_rows_keeps_the_number(counts):
    rng = np.random.default_rng(9)
    z, groups = latents(rng, 160, 3)
    study, rows = study_of(sequenced(rng, z, 500) if counts else noisy(rng, z, 500)), rng.integers(0, 160, 160)
    assert measure_mixing(study.take(rows), groups[rows], counts, None).scores.shape[1] == 3


@pytest.mark.parametrize("counts", [False, True])
def test_a_saved_model_scores_and_shifts_rows_and_unfitted_rows_have_no_say(counts):
    rng = np.random.default_rng(10)
    z, groups = latents(rng, 900, 2)
    values = sequenced(rng, z) if counts else noisy(rng, z, 30)
    groups[:100] = -1
    study = study_of(values)
    found = measure_mixing(study, groups, counts, None)
    model = DenseMixing.restored(
        load(save({k: np.ascontiguousarray(a) for k, a in found.model.saved()[0].items()})), {}
    )
    np.testing.assert_allclose(model.transform(study), found.scores)
    assert (
        recovered(measure_mixing(study_of(values[100:]), groups[100:], counts, None).scores, found.scores[100:])
        > 1 - 1e-6
    )
    change = np.tile([0.5, -0.5], (900, 1))
    before, after = model.shifted(study, 0 * change), model.shifted(study, change)
    np.testing.assert_allclose(
        model.transform(study_of(after)) - model.transform(study_of(before)), change, atol=0.03 if counts else 1e-8
    )
    if counts:
        np.testing.assert_allclose(after.sum(1), values.sum(1))
    else:
        np.testing.assert_allclose((after - before) / values[100:].std(0), change @ found.loadings.T)


def test_empty_cells_and_rare_genes_do_no_harm():
    rng = np.random.default_rng(11)
    z, groups = latents(rng, 1500, 3)
    rare = rng.poisson(np.geomspace(1e-5, 0.03, 200), (1500, 200))
    values = np.hstack([sequenced(rng, z), rare])
    values[:2] = 0
    values[1, 0] = 1
    values[2, 399] = 5000
    found = measure_mixing(study_of(sparse.csr_array(values.astype(np.float32))), groups, True, None)
    assert found.scores.shape[1] == 3
    assert np.isnan(found.scores[0]).all()
    assert np.abs(found.scores[1:]).max() < 10
    assert recovered(found.scores[3:], z[3:]) > 0.94
    assert np.argsort(-(found.loadings**2) * found.precision[:, None], axis=0)[:30].max() < 200


def test_a_latent_nearly_mixed_away_is_not_taken_for_rounding():
    rng = np.random.default_rng(12)
    z, groups = latents(rng, 3000, 3)
    mixing = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1e-3]])
    assert recovered(measure_mixing(study_of(z @ mixing), groups).scores, z) == pytest.approx(1)


def test_few_columns_without_complete_rows_are_all_kept_if_no_factor_model_fits():
    rng = np.random.default_rng(13)
    z, groups = latents(rng, 2000, 12)
    values = z @ rng.normal(size=(12, 12))
    values[rng.random(values.shape) < 0.4] = np.nan
    assert measure_mixing(study_of(values), groups).scores.shape[1] == 12
