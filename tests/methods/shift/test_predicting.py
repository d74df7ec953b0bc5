"""What the predictors for a new domain share, and `irm` and `pooled`."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection import cross_val_score

import causalrep
from causalrep import InputError
from causalrep.core.neural import Training
from causalrep.estimators import IMSDA, IRM, ICaRL, Pooled
from causalrep.methods.shift import comparison, irm
from causalrep.methods.shift.labelled import has_unlabelled_domain, read_labelled
from causalrep.methods.shift.predictor import risk
from causalrep.study import Study
from causalrep.study.design.roles import Roles

DESIGN = {"env": "env", "target": "y", "jobs": 1}


def study_of(env, y, types=()):
    roles = Roles(env="env", target="y", types=(types,) if types else ())
    return Study((), len(y), design=pd.DataFrame({"env": env, "y": y}), roles=roles)


def labelled(y, env=None, types=()):
    env = np.resize(["a", "b", "c"], len(y)) if env is None else env
    return read_labelled(study_of(env, y, types))


@pytest.mark.parametrize(
    ("y", "types", "classes"),
    [
        (np.arange(600) % 10, (), 10),
        (1 + np.arange(600) % 65, (), 65),
        (np.arange(600) % 10, "y=continuous", 0),
        (18 + np.arange(600) % 60, (), 0),
        (np.random.default_rng(0).poisson(6, 600), (), 0),
        (np.arange(600) % 5 / 2, (), 0),
        (18 + np.arange(600) % 60, "y=ordinal", 60),
        (np.resize(["cat", "Dog", "dog", "eel"], 600), (), 3),
    ],
)
def test_codes_are_classes_and_amounts_are_not(y, types, classes):
    assert len(labelled(y, types=types).target.classes) == classes


@given(st.integers(2, 25))
def test_folds_hide_every_label_once_and_whole_domains_at_a_time(domains):
    env = (np.arange(60 * domains) % domains).astype(str)
    whole = labelled(np.arange(len(env)) / 7, env)
    folds = list(whole.folds())
    assert (sum(hidden.astype(int) for hidden, _ in folds) == 1).all()
    for hidden, without in folds:
        assert not set(env[hidden]) & set(env[without.known])
        assert np.isnan(without.target.values[hidden]).all()


def test_an_unlabelled_domain_is_told_from_scattered_gaps():
    env = np.resize(["a", "b"], 120)
    for y, expected in ((np.where(env == "b", "", "yes"), True), (np.resize(["1", "0", "NA"], 120), False)):
        assert has_unlabelled_domain(study_of(env, y)) is expected


def test_too_few_labels_or_labelled_domains_are_refused():
    table = pd.DataFrame({"x": np.sin(range(300)), "env": np.resize(["a", "b"], 300), "y": np.arange(300) / 3})
    with pytest.raises(InputError, match="only a has any"):
        causalrep.discover(table.assign(y=table["y"].where(table["env"] == "a")), method="irm", **DESIGN)
    with pytest.raises(InputError, match="Only 20 rows"):
        causalrep.discover(table.assign(y=table["y"][:20]), method="pooled", **DESIGN)


@pytest.mark.parametrize(
    ("own", "pooled", "adapts", "status", "words"),
    [
        ((0.1, 0.1, 0.1), (0.2, 0.2, 0.2), False, "pass", "On held-out domains"),
        ((0.2, 0.2, 0.2), (0.05, 0.05, 0.4), False, "pass", "worst held-out domain"),
        ((0.2, 0.2, 0.2), (0.2, 0.2, 0.2), True, "untestable", "does as well"),
        ((0.3, 0.3, 0.3), (0.1, 0.1, 0.1), False, "untestable", "does not help"),
        ((0.3, 0.3, 0.3), (0.1, 0.1, 0.1), True, "warn", "does harm"),
    ],
)
def test_the_comparison_says_whether_the_model_helps(own, pooled, adapts, status, words):
    whole, chance = labelled(np.arange(3000) % 2), np.random.default_rng(0).random(3000)
    losses = (1.0 * (chance < np.array(errors)[whole.domains.groups]) for errors in (own, pooled))
    check = comparison._check(whole, *losses, adapts)
    assert (check.status, words in check.message) == (status, True)


@given(st.integers(1, 4), st.integers(0, 1000))
def test_the_penalty_uses_the_gradient_in_a_dummy_scale_and_offsets(classes, seed):
    torch.manual_seed(seed)
    outputs, y = torch.randn(7, classes), torch.randint(classes, (7,)) if classes > 1 else torch.randn(7)
    dummy = torch.tensor([1.0] + [0.0] * classes, requires_grad=True)
    risk(outputs * dummy[0] + dummy[1:], y).sum().backward()
    torch.testing.assert_close(irm.gradients(outputs, y).sum(0), dummy.grad, atol=1e-4, rtol=1e-4)


def test_the_penalty_is_unbiased_for_the_squared_mean():
    torch.manual_seed(0)
    domain = torch.arange(16) % 2
    draws = [irm.penalty(torch.randn(16, 1) + 0.5 * domain[:, None], domain, 2) for _ in range(3000)]
    assert float(np.mean(draws)) == pytest.approx(0.5**2 / 2, abs=0.015)


def test_the_test_of_invariance_keeps_its_level_and_can_fail():
    rng, domain = np.random.default_rng(0), np.arange(900) % 3
    p_values = [irm.invariance(rng.normal(size=(900, 2)) * (1 + domain[:, None]), domain)[1] for _ in range(300)]
    assert 0.01 < np.mean(np.less(p_values, 0.05)) < 0.09
    shifted = irm.invariance(rng.normal(size=(900, 2)) + 0.4 * domain[:, None], domain)
    assert irm.check_invariance(irm.Candidate(1.0, None, True, *shifted, True)).status == "fail"


def test_irm_survives_a_reversed_effect_better_than_pooled_training(quick_training):
    rng = np.random.default_rng(1)

    def domain(name, strength):
        cause, noises = rng.normal(size=3000), rng.normal(size=(2, 3000))
        y = cause + noises[0]
        return pd.DataFrame({"x1": cause, "x2": strength * y + noises[1], "y": y, "env": name})

    table, later = pd.concat([domain("e0", 0.4), domain("e1", 1.5)], ignore_index=True), domain("new", -1.5)
    with quick_training():
        results = {method: causalrep.discover(table, method=method, **DESIGN) for method in ("irm", "pooled")}
    errors = {
        name: (one.apply(later[["x1", "x2"]]).predictions["y"] - later["y"]).pow(2).mean()
        for name, one in results.items()
    }
    assert errors["irm"] < 0.7 * errors["pooled"]
    assert results["irm"].check("variability").status == "warn"
    assert {"irm", "pooled"} < set(results["irm"].details["held_out_domains"]["e0"])


@pytest.mark.parametrize(("strengths", "status"), [((1.0, 1.0, 1.0), "fail"), ((0.2, 1.0, 2.5), "pass")])
def test_irm_notices_domains_that_give_its_penalty_nothing_to_use(strengths, status, quick_training):
    (cause, own, noise), env = np.random.default_rng(0).normal(size=(3, 2400)), np.arange(2400) % 3
    x = np.column_stack([cause, np.array(strengths)[env] * (cause + own) + noise])
    with quick_training(0, 100):
        (unpenalised,) = irm.candidates(x, labelled(cause + own), (0.0,), Training(jobs=1))
    assert irm.check_variability(unpenalised, 3).status == status


def test_the_estimator_gives_named_classes_with_probabilities_and_skips_empty_rows(quick_training):
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=600)
    x, y = 5 * np.eye(3)[kind] + rng.normal(size=(600, 3)), np.array(["ant", "bee", "cat"], object)[kind]
    with quick_training():
        model = Pooled(jobs=1).fit(x, np.where(np.arange(600) < 300, y, None), env=np.arange(600) // 300)
    assert model.score(x[300:], y[300:]) > 0.97
    probabilities = model.predict_proba(x)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (model.classes_[probabilities.argmax(1)] == model.predict(x)).all()
    assert pd.isna(model.predict(np.array([[np.nan] * 3, [5, np.nan, 0]]))).tolist() == [True, False]


@pytest.mark.parametrize("labels", [["low", "high"], ["1", "007", "NA"], [False, True], [3, 1, 2]])
def test_labels_come_back_as_given_and_scikit_learn_can_rank_by_them(labels, quick_training):
    rng = np.random.default_rng(0)
    kind, env = rng.integers(len(labels), size=300), np.arange(300) % 2
    x, y = 8 * np.eye(3)[kind] + rng.normal(size=(300, 3)), np.array(labels)[kind]
    with quick_training(0, 100):
        model = Pooled(jobs=1).fit(x, y, env=env)
        scoring = "roc_auc" if len(labels) == 2 else "roc_auc_ovr"
        assert cross_val_score(model, x, y, params={"env": env}, scoring=scoring, cv=2).min() > 0.95
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(x).dtype == y.dtype and model.score(x, y) > 0.95


def test_the_predictors_are_classifiers_until_they_are_fitted_to_an_amount(quick_training):
    assert all(is_classifier(kind()) for kind in (Pooled, IRM, ICaRL, IMSDA))
    x, env = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 2
    with quick_training(0, 100):
        model = Pooled(jobs=1).fit(x, x.sum(1), env=env)
        assert cross_val_score(model, x, x.sum(1), params={"env": env}, scoring="r2", cv=2).min() > 0.8
    assert is_regressor(model) and not hasattr(model, "predict_proba")
