import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import causalrep
from causalrep.confirm.halves import Halves
from causalrep.errors import InputError
from causalrep.estimators import RLCD
from causalrep.estimators.base import NoLatentsWarning
from causalrep.options import Options
from causalrep.study.build import read_study
from causalrep.study.design.units import with_units


def discover(table, **options):
    return causalrep.discover(table, **{"resamples": 0, "jobs": 1} | options)


def frame(values):
    return pd.DataFrame(values).add_prefix("x")


def people(rng, count=200, each=10, columns=6):
    person = np.repeat(np.arange(count), each)
    values = rng.normal(size=(count, columns))[person] + 0.5 * rng.normal(size=(len(person), columns))
    return frame(values).assign(person=person)


def answers(rng, rows, items, levels=5):
    scores = 0.8 * rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, items))
    return frame(np.digitize(scores, np.linspace(-2, 2, levels + 1)[1:-1]) + 1)


def said(result):
    return " ".join(result.data.notes)


def figures(result):
    return [(str(edge), edge.weight, edge.standard_error) for edge in result.graph]


@pytest.mark.parametrize("method", ["rlcd", "lingam"])
@pytest.mark.parametrize("option", ["unit", "id", "exclude"])
def test_ten_rows_a_person_make_no_links(method, option):
    result = discover(people(np.random.default_rng(0)), method=method, **{option: "person"})
    assert not list(result.graph)
    assert ("a block of" if option == "exclude" else "200 units in 2,000 rows") in said(result)


def test_standard_errors_are_those_of_the_units():
    table = people(np.random.default_rng(0), count=400, columns=2)
    table["x1"] += 0.4 * table["x0"]
    shuffled = table.sample(frac=1, random_state=0)
    (counted,), (naive,) = discover(shuffled, unit="person").graph, discover(shuffled, exclude="person").graph
    assert counted.weight == pytest.approx(naive.weight, abs=1e-3)
    assert counted.standard_error / naive.standard_error == pytest.approx((1 + 9 * 0.8**2) ** 0.5, rel=0.15)
    with pytest.warns(NoLatentsWarning):
        (fitted,) = RLCD().fit(table[["x0", "x1"]], unit=table["person"]).graph_
    assert fitted.standard_error == pytest.approx(counted.standard_error)


def test_one_row_a_unit_changes_nothing():
    table = answers(np.random.default_rng(0), 400, 5)
    assert figures(discover(table.assign(who=range(400)), unit="who")) == figures(discover(table))


def test_halves_take_whole_units_from_each_environment():
    table = people(np.random.default_rng(0), count=8).assign(arm=lambda t: t.person % 2)
    options = Options(env="arm", unit="person")
    halves = Halves(with_units(read_study(table, options)), 0, "arm")
    for number in range(4):
        design = halves.draw(number).design
        assert design.groupby("arm").person.nunique().tolist() == [2, 2]
        assert len(design) == 40


def donors(rng, shift):
    """Six donors against six others. The arm moves x0 alone, which causes x1."""
    donor = np.repeat(np.arange(12), 150)
    x = rng.normal(size=(len(donor), 3)) + 0.4 * rng.normal(size=(12, 3))[donor]
    x[:, 0] += shift * (donor >= 6)
    x[:, 1] += x[:, 0]
    return frame(x).assign(donor=[f"d{k}" for k in donor], arm=np.where(donor >= 6, "treated", "none"))


@pytest.mark.parametrize("shift", [0, 4])
@pytest.mark.parametrize(
    "options", [{"unit": "donor"}, {"covariates": "donor"}, {"unit": "donor", "method": "lscale"}], ids=str
)
def test_an_arm_is_judged_against_the_differences_between_donors(options, shift):
    result = discover(donors(np.random.default_rng(0), shift), env="arm", control="none", **options)
    assert bool(result.targets["treated"]) == bool(shift)
    assert "12 units" in said(result)


def test_donors_make_no_mechanism_change():
    table = donors(np.random.default_rng(0), 4)
    assert discover(table, env="arm", unit="donor", method="cdnod").blocks["changing"] == ["x0"]
    assert discover(table, env="arm", unit="donor", target="x1").details["parents"] == ["x0"]


@pytest.mark.parametrize(("unit", "words"), [("arm", "only 2 units"), ("site", "only one unit")])
def test_too_few_units_are_refused(unit, words):
    table = frame(np.random.default_rng(0).normal(size=(400, 3))).assign(
        arm=np.arange(400) % 2, site=np.arange(400) % 5
    )
    with pytest.raises(InputError, match=words):
        discover(table, env="site", unit=unit, method="cdnod", columns="x*")


def test_a_series_without_times_keeps_its_link_and_gains_none():
    values = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(2000, 5)), axis=0)
    values[:, 1] += values[:, 0]
    result = discover(frame(values))
    assert [{edge.source, edge.target} for edge in result.graph] == [{"x0", "x1"}]
    assert "--time" in said(result)


@pytest.mark.parametrize("kind", ["a column", "every column", "the total", "a group", "a group, then a column"])
@pytest.mark.parametrize("coarse", [False, True])
def test_sorting_changes_nothing(kind, coarse):
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=1500)
    table = frame(rng.normal(size=(1500, 1)) + rng.normal(size=(1500, 6)) + 0.5 * rng.normal(size=(6, 6))[group])
    table = table.clip(-2, 2).round() if coarse else table
    keys = {
        "a column": [table.x0],
        "every column": list(table.to_numpy().T),
        "the total": [table.sum(axis=1)],
        "a group": [group],
        "a group, then a column": [table.x0, group],
    }
    result, plain = discover(table.iloc[np.lexsort(keys[kind])]), discover(table)
    assert "block" not in said(result)
    assert [edge.standard_error for edge in result.graph] == pytest.approx([e.standard_error for e in plain.graph])


@pytest.mark.parametrize(("items", "how"), [(4, "twice"), (12, "twice"), (12, "in part"), (12, "joined")])
def test_copied_rows_give_the_answer_without_them(items, how):
    rng = np.random.default_rng(0)
    table = answers(rng, 500, items)
    table = table.drop_duplicates() if how != "twice" else table
    numbers = np.arange(len(table))
    rows = {
        "twice": np.tile(numbers, 2),
        "in part": np.append(numbers, numbers[:200]),
        "joined": np.repeat(numbers, rng.geometric(0.4, len(table))),
    }[how]
    result = discover(table.iloc[rows])
    assert figures(result) == figures(discover(table))
    assert result.rows["set_aside"].notna().sum() == len(rows) - len(table)
    assert len(result.latents) == len(rows)


@pytest.mark.parametrize(("items", "levels"), [(3, 5), (5, 5), (8, 5), (6, 2), (14, 2)])
@pytest.mark.parametrize("rows", [300, 5000])
def test_repeats_by_chance_stay(items, levels, rows):
    assert "copy" not in said(discover(answers(np.random.default_rng(0), rows, items, levels)))


def test_a_network_holds_out_whole_units():
    pytest.importorskip("torch")
    from causalrep.nn.trainer import held_out_mask

    units = np.random.default_rng(0).integers(100, size=2000)
    held_out = held_out_mask(2000, 0, units=units)
    assert not set(units[held_out]) & set(units[~held_out])
    assert 150 < held_out.sum() <= 200
    assert (held_out_mask(2000, 0, units=np.arange(2000)) == held_out_mask(2000, 0)).all()
