"""Categories never enter as amounts, however they are written, and items are not taken for categories."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causalrep
from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_like, read_study

EFFECTS = np.array([1, -1, 0, -1, 1])


def regions(seed=0, rows=1500, effects=EFFECTS):
    """A category is all that a, b and c share."""
    rng = np.random.default_rng(seed)
    which = rng.integers(len(effects), size=rows)
    table = pd.DataFrame(rng.normal(size=(rows, 3)) + effects[which, None], columns=list("abc"))
    return table.assign(region=which + 1)


def read(data, **options):
    return read_study(data, Options.of(options))


def links(data, **options):
    result = causalrep.discover(data, resamples=0, **options)
    return len(result.graph.latents) + len(result.graph.edges)


@pytest.mark.parametrize("options", [{}, {"covariates": "region"}, {"types": "region=nominal"}])
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_coded_category_makes_no_link(options, repeats):
    assert links(regions(effects=np.tile(EFFECTS, repeats)), **options) == 0


@pytest.mark.parametrize(
    "options", [{"types": "region=ordinal"}, {"covariates": "region", "types": "region=continuous"}]
)
def test_a_declared_amount_stays_one(options):
    study = read(regions(), **options)
    assert "region" in [column.name for column in (*study.columns, *study.covariates)]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.permutations([3, 10, 11, 20, 40]))
def test_the_codes_of_a_covariate_do_not_matter(seed, codes):
    table = regions(seed, 200)
    plain = read(table, covariates="region").covariate_values
    recoded = read(table.assign(region=np.array(codes)[table.region - 1]), covariates="region").covariate_values
    assert np.linalg.matrix_rank(np.c_[np.ones(200), plain, recoded]) == 5


@pytest.mark.parametrize("options", [{"columns": "a,b,region"}, {"method": "cdnod", "env": "site"}])
def test_where_it_cannot_be_adjusted_for_the_remedy_is_named(options):
    table = regions().assign(site=np.tile(["x", "y"], 750))
    with pytest.raises(InputError, match="--types 'region=nominal'"):
        causalrep.discover(table, resamples=0, **options)
    result = causalrep.discover(table, resamples=0, types="region=nominal", **options)
    assert "region" not in result.graph.columns
    assert bool(result.data.covariates) != ("region" in result.data.left_out)


@pytest.mark.parametrize("baseline", [True, False])
@pytest.mark.parametrize("effects", [EFFECTS, np.array([0, 1, -1])])
@pytest.mark.parametrize("spelling", [(0, 1), (False, True), ("no", "yes")])
def test_indicators_are_one_variable(baseline, effects, spelling):
    table = pd.get_dummies(regions(effects=effects), columns=["region"], drop_first=not baseline, dtype=int)
    table = table.apply(lambda column: np.array(spelling)[column] if column.name.startswith("region") else column)
    study = read(table)
    assert study.names == list("abc")
    assert links(table) == 0
    again = read_like(table[:1], study.columns, study.covariates, Options())
    np.testing.assert_array_equal(again.covariate_values, study.covariate_values[:1])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 999), st.sampled_from([60, 2000]), st.sampled_from([(-1.3, -0.45, 0.45, 1.3), (1.0,)]))
def test_items_with_extreme_responders_and_reversed_keys_stay_items(seed, rows, cuts):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(rows, 2)).repeat(5, 1) * np.tile([1, -1], 5)
    response = (0.85 * trait + 0.53 * rng.normal(size=(rows, 10))) * rng.lognormal(0, 0.3, (rows, 1))
    assert not read(np.digitize(response, cuts) + (len(cuts) > 1)).covariates


def test_new_values_of_a_coded_covariate():
    table = regions().assign(region=lambda table: 2 * table.region)
    study, new = read(table, covariates="region"), table[:3].assign(region=[4, 5, 11])
    again = read_like(new, study.columns, study.covariates, Options())
    np.testing.assert_array_equal(again.covariate_values, [[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0, 0, 0, 1]])
    assert "no 5 and 11" in again.notes[0]
    declared = read(table, types="region=nominal")
    with pytest.raises(InputError, match="did not have"):
        read_like(new, declared.columns, declared.covariates, Options())


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_select_all_answers_are_no_decimals(tmp_path, separator):
    def saved(*answers):
        table = regions(rows=60)[["a", "b"]].mul(100).round().astype(int).assign(q=np.resize(answers, 60))
        table.to_csv(tmp_path / "data.csv", sep=separator, index=False)
        return tmp_path / "data.csv"

    assert read(saved("1", "3", "1,2", "1,2,4")).left_out == {"q": "several choices in a cell"}
    with pytest.raises(InputError, match="several choices"):
        read(saved("1", "3", "1,2", "1,2,4"), covariates="q")
    with pytest.raises(InputError, match=r"1,2 .*select-all"):
        read(saved("1", "3", "1,2", "2,4", "4"))
    assert read(saved("1", "3", "1,2", "2,4", "4"), types="q=continuous").values[2, 2] == 1.2
    for decimals in [("1", "3", "1,5", "4,5"), ("1", "3", "1,2", "2,2"), ("1", "2", "1,3", "2,7")]:
        assert "q" in read(saved(*decimals)).names


@pytest.mark.parametrize("labelled", [True, False])
def test_spss_marks_are_honoured_but_not_on_items(tmp_path, labelled):
    pyreadstat = pytest.importorskip("pyreadstat")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 6, (200, 4)), columns=["q1", "q2", "q3", "region"], dtype=float)
    table = table.assign(smokes=rng.choice(["j", "n", "x"], 200), site=rng.choice(["a", "b"], 200))
    labels = {name: dict(enumerate("vwxyz", 1)) for name in ("q1", "q2", "q3") if labelled}
    labels |= {"region": dict(enumerate(["North", "East", "South", "West", "Isles"], 1))}
    labels |= {"smokes": {"j": "Yes", "n": "No", "x": "Refused"}, "site": {"a": "Oslo", "b": "Bergen"}}
    path = str(tmp_path / "data.sav")
    pyreadstat.write_sav(table, path, variable_value_labels=labels, variable_measure=dict.fromkeys(table, "nominal"))
    study = read(path, env="site")
    assert study.names == ["q1", "q2", "q3", "smokes"]
    assert {term.indicates[0] for term in study.covariates} == {"region"}
    assert set(study.design["site"]) == {"Oslo", "Bergen"}
    np.testing.assert_array_equal(study.values[:, 3], table.smokes.map({"n": 1, "j": 2}))
    again = read_like(path, study.columns, study.covariates, Options())
    np.testing.assert_array_equal(
        np.c_[again.values, again.covariate_values], np.c_[study.values, study.covariate_values]
    )


def test_one_answer_throughout_does_not_make_categories_of_items():
    rng = np.random.default_rng(0)
    response = 0.75 * rng.normal(size=(1500, 3)).repeat(4, 1) * np.tile([1, -1], 6) + 0.66 * rng.normal(size=(1500, 12))
    answers = np.digitize(response, (-1.3, -0.45, 0.45, 1.3)) + 1
    answers[:200] = 5
    assert not read(answers).covariates
