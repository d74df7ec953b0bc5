import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import causalrep
from causalrep.measure.screening import screen
from causalrep.methods.table.calibrated import calibrate_path
from causalrep.stats.calibration import calibrate, factor_directions, needs_calibration
from causalrep.stats.factors import extract
from causalrep.stats.fit_indices import fit_indices
from causalrep.stats.path_model import PathModel, maximise
from causalrep.study import read_study

NAMES = list("abcdefgh")
HOMES, LOADING = np.arange(8) // 4, 0.75
CUTS = ndtri([0.1, 0.5, 0.9, 0.3, 0.85, 0.15, 0.6, 0.9])


def responses(seed, rows, correlation=0.5):
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], rows)
    return LOADING * traits[:, HOMES] + np.sqrt(1 - LOADING**2) * rng.normal(size=(rows, 8))


def screened_of(values):
    return screen(read_study(pd.DataFrame(values * 1.0, columns=NAMES), causalrep.Options()))


def fitted(screened, traits=2):
    hidden = 8 + np.arange(traits)
    model = PathModel(
        8 + traits, np.r_[hidden[HOMES % traits], hidden[:-1]], np.r_[:8, hidden[1:]], tuple((k,) for k in hidden)
    )
    return maximise(model, screened.correlations.select(NAMES), 0.5 + 0.5 * np.eye(8 + traits))


def heavy_tailed(seed):
    return responses(seed, 1000) * np.random.default_rng([seed, 1]).choice([1, 2.5], (1000, 1), p=[0.85, 0.15])


def in_booklets(seed):
    values = responses(seed, 1000)
    values[:500, [0, 4]] = values[500:, [1, 5]] = np.nan
    return values


@pytest.mark.parametrize("draw", [lambda seed: responses(seed, 1000) > CUTS, heavy_tailed, in_booklets])
def test_a_true_model_has_the_chi_square_of_its_df_and_errors_of_the_right_size(draw):
    ratios, deviations = [], []
    for seed in range(40):
        fit = fitted(screened := screened_of(draw(seed)))
        indices, covariance = calibrate_path(screened, fit)
        weights, errors = fit.standardised(covariance)
        ratios.append(indices["chi_square"] / indices["df"])
        deviations.append((weights - np.r_[[LOADING] * 8, 0.5]) / errors)
    assert np.mean(ratios) == pytest.approx(1, abs=0.17)
    assert np.std(deviations) == pytest.approx(1, abs=0.13)


def test_cutting_the_answers_does_not_hide_a_wrong_model():
    values = responses(0, 10_000)
    whole, screened = fit_indices(fitted(screened_of(values), 1)), screened_of(values > CUTS)
    robust = calibrate_path(screened, fit := fitted(screened, 1)).indices
    assert fit_indices(fit)["rmsea"] < 0.6 * whole["rmsea"]
    assert [robust[name] for name in ("rmsea", "cfi")] == pytest.approx([whole["rmsea"], whole["cfi"]], rel=0.15)


def test_normal_data_need_no_calibration_and_are_not_changed_by_it():
    fit = fitted(screened := screened_of(responses(0, 3000)))
    assert not needs_calibration(screened)
    assert needs_calibration(screened_of(heavy_tailed(0)))
    indices, covariance = calibrate_path(screened, fit)
    assert indices["chi_square"] == pytest.approx(fit.deviance, rel=0.08)
    assert fit.standardised(covariance)[1] == pytest.approx(fit.standardised()[1], rel=0.12)


def test_one_exploratory_factor_fits_as_the_same_path_model_does():
    fit = fitted(screened := screened_of(responses(0, 1000, correlation=0.85) > CUTS), 1)
    loadings = extract(fit.data.covariance, 1, fit.data.noise + 0.5, fit.data.noise, tolerance=1e-6).loadings
    matrix = np.where(np.eye(8), 1, loadings @ loadings.T)
    indices = calibrate(screened, fit.data, matrix, factor_directions(loadings), fit.df).indices
    assert indices == pytest.approx(calibrate_path(screened, fit).indices, rel=0.02, abs=0.002)


def test_a_result_shows_the_calibrated_fit_and_errors():
    values = responses(0, 2000) > 1.5
    result = causalrep.discover(pd.DataFrame(values * 1, columns=NAMES), resamples=0, jobs=1)
    fit = fitted(screened := screened_of(values))
    indices, covariance = calibrate_path(screened, fit)
    assert result.details["fit"]["chi_square"] == pytest.approx(indices["chi_square"], rel=0.02)
    assert result.check("model_fit").statistic == pytest.approx(indices["chi_square"] / fit.df, rel=0.02)
    (link,) = result.graph.structural_edges()
    assert link.standard_error == pytest.approx(fit.standardised(covariance)[1][-1], rel=0.02)
    assert link.standard_error > 1.1 * fit.standardised()[1][-1]


def test_small_tables_of_valid_items_pass_linearity():
    values = responses(0, 150)
    values = np.where(np.arange(8) % 2, values > 0, np.digitize(values, [-0.5, 0.5]))
    for seed in range(1, 4):
        values = np.column_stack([values, np.digitize(responses(seed, 150), [-0.5, 0.5][: 1 + seed % 2])])
    assert causalrep.discover(values, method="scales", resamples=0, jobs=1).check("linearity").status == "pass"
