"""Several controls, and labels that differ only in case or spaces."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import fit

import causalrep
from causalrep import InputError, Options
from causalrep.methods.interventions.dvae.labels import read_design
from causalrep.methods.pairs.pairing import find_pairs
from causalrep.simulate import Experiment
from causalrep.study import read_study
from causalrep.study.design.environments import environments
from causalrep.study.design.spelling import one_spelling
from causalrep.study.design.target import read_target
from causalrep.study.design.timeline import read_timeline


def study_of(labels, role="env"):
    table = pd.DataFrame({"label": labels, "x": np.random.default_rng(0).normal(size=len(labels))})
    return read_study(table, Options.of({role: "label"}))


def grouped(labels, control):
    study = study_of(np.repeat(labels, 50))
    return environments(replace(study, roles=replace(study.roles, control=control)))


@pytest.mark.parametrize(
    ("control", "members"),
    [
        ("nt_*", [0, 1, 4]),
        ("NT_1, mock", [0, 3]),
        (["NT_?", "Mock"], [0, 1, 3]),
        ("NT_1,NA", [0, 7]),
        ("NT_1,NT_2", [4]),
        ("K*", [5]),
        ("NT_1 + KO", [6]),
    ],
)
def test_a_control_is_a_label_or_else_a_list_or_a_pattern(control, members):
    labels = ["NT_1", "NT_2", "KO", "Mock", "NT_1,NT_2", "K*", "NT_1+KO", None]
    assert np.flatnonzero(grouped(labels, control).groups[::50] == 0).tolist() == members


@pytest.mark.parametrize(("control", "message"), [("a,d", "no label 'd'"), ("d*", r"no label 'd\*'"), ("*", "every")])
def test_a_control_that_means_no_label_or_all_is_refused(control, message):
    with pytest.raises(InputError, match=message):
        grouped(["a", "b", "c"], control)


def test_a_perturbation_beside_any_control_guide_is_that_perturbation():
    design = read_design(grouped(["NT_1", "NT_2", "A", "A+NT_1", "NT_3+A"], "NT_*"))
    assert design.perturbations == ["A"] and design.conditions[::50].tolist() == [0, 0, 1, 1, 1]


def test_several_controls_and_untidy_labels_give_the_result_of_tidy_ones(tmp_path):
    rng = np.random.default_rng(0)
    table, _ = Experiment.random(rng, 2, 4).sample(rng, 500)
    labels = table.env.mask(table.env == "control", [f"NT_{k}" for k in rng.integers(4, size=len(table))])
    untidy = table.assign(env=labels.mask(table.index % 4 == 0, labels.str.swapcase().str.replace("E", "E ")))
    options = {"env": "env", "interventions": "hard", "resamples": 2, "jobs": 1}
    tidy, result = fit(table, control="control", **options), fit(untidy, control=["NT_0", "NT_[1-3]"], **options)
    assert result.targets == tidy.targets and "'E 1' as 'e1'" in str(result)
    np.testing.assert_allclose(result.latents, tidy.latents, atol=1e-6)
    result.save(tmp_path)
    loaded = causalrep.load(tmp_path)
    assert loaded.options == result.options
    assert loaded.apply(table[:2].assign(env=["E 2", "other"])).rows["env"].tolist() == ["e2", "other"]


@given(st.lists(st.text("aAbB1 ", min_size=1, max_size=3), min_size=1), st.randoms())
def test_spellings_do_not_depend_on_the_order_of_rows_and_are_settled_at_once(labels, random):
    labels = pd.Series(labels)
    respelt = one_spelling(labels)[0]
    shuffled = labels.iloc[random.sample(range(len(labels)), len(labels))]
    assert one_spelling(shuffled)[0].sort_index().tolist() == respelt.tolist()
    assert set(respelt) <= set(labels) and not one_spelling(respelt)[1]


def test_a_class_has_its_commonest_spelling():
    study = study_of(["type a", "Type A", "TypeA", "Type A", "B", "B"], "target")
    target = read_target(study)
    assert (target.classes, target.values.tolist()) == (["B", "Type A"], [1, 1, 1, 1, 0, 0])


def test_spellings_stay_apart_where_they_cannot_be_one_label():
    assert set(study_of(["AA", "Aa", "aa"] * 3).design["label"]) == {"AA", "Aa", "aa"}
    pairs = find_pairs(study_of(["p1", "P 1", "x", "X", "x", "X"], "pair"), "label")
    assert pairs.rows.tolist() == [[0, 1], [2, 4], [3, 5]]
    timeline = read_timeline(pd.Series([1, 2, 1, 2, 1, 2]), pd.Series(["Ann", "ann", "x", "x", "X", "X"]))
    assert timeline.previous.tolist() == [-1, 0, -1, 2, -1, 4]
