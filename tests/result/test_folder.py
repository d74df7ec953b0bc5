import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import TWO_TRAITS, fit, sample

import causalrep
from causalrep import Check, InputError
from causalrep.result.panels import Listing
from causalrep.simulate import as_items
from causalrep.spreadsheet import read_csv, to_csv

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture(scope="module")
def table():
    answers = as_items(np.random.default_rng(0), sample(TWO_TRAITS, 400), skipped=0.05)
    return answers.assign(who=[f"={k:03}" for k in range(400)], site=["north", "south"] * 200)


@pytest.fixture(scope="module")
def result(table):
    return fit(table, id="who", covariates="site", resamples=2, knowledge={"clusters": {"Calm": "a*"}})


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_loaded_result_is_the_saved_one(result, tmp_path):
    result.save(tmp_path / "first")
    loaded = causalrep.load(tmp_path / "first")
    assert (loaded.graph, loaded.options, loaded.data) == (result.graph, result.options, result.data)
    assert loaded.rows["who"].tolist() == result.rows["who"].tolist()
    loaded.save(tmp_path / "second")
    assert contents(tmp_path / "second") == contents(tmp_path / "first")


def test_a_folder_of_format_1_opens_whole_and_scores_as_it_did():
    """Never regenerate this folder: every later version must open it."""
    old = causalrep.load(FORMAT_1 / "result")
    assert (old.method, old.graph.latents, len(old.graph.edges)) == ("rlcd", ("Calm", "L1"), 9)
    assert (old.stability["resamples"], old.check("knowledge").status, len(old.rows)) == (4, "pass", 120)
    np.testing.assert_allclose(old.apply(FORMAT_1 / "data.csv").latents, old.latents, atol=1e-9)


def test_new_rows_are_matched_by_name_and_scored_one_by_one(result, table):
    scores = result.apply(table.iloc[[7], ::-1].assign(extra="x"))
    np.testing.assert_allclose(scores.latents, result.latents.iloc[[7]])
    assert scores.rows["who"].tolist() == ["=007"]
    with pytest.raises(InputError, match="b2"):
        result.apply(table.drop(columns="b2"))


def test_a_result_from_a_matrix_scores_rows():
    table = sample(TWO_TRAITS)
    np.testing.assert_allclose(fit(table.corr(), n=len(table)).apply(table).latents, fit(table).latents, atol=1e-4)


def test_renaming_reaches_every_mention(result, table):
    renamed = result.rename({"L1": "Drive", "Calm": "L1"})
    assert set(renamed.graph.children("L1")) == set(result.graph.children("Calm"))
    assert set(renamed.stability["latents"]) == set(renamed.identifiability.latents) == {"Drive", "L1"}
    assert "Drive" in renamed.identifiability.to_improve[0]
    np.testing.assert_allclose(renamed.apply(table).latents["Drive"], result.latents["L1"])
    for names in ({"L1": "a1"}, {"L1": "Calm"}, {"L9": "x"}):
        with pytest.raises(InputError):
            result.rename(names)


@pytest.fixture(scope="module")
def worded(result):
    check = Check("order", "warn", 1.0, "Calm down: none of the arrows of L1 is firm.", ("L1",), (("L1", "Calm"),))
    table = Listing(title="Causes", caption="Of L1.", header=["L1", "Calm → L1"], rows=[["none", 1.0]])
    return replace(result, checks=(check,), panels=(table,))


@pytest.mark.parametrize("word", ["none", "the", "latents", "warn", "of L1"])
def test_a_name_that_is_also_a_word_can_be_changed_again(worded, word, tmp_path):
    worded.rename({"L1": word}).save(tmp_path / "twice")
    causalrep.load(tmp_path / "twice").rename({word: "Drive"}).save(tmp_path / "twice")
    worded.rename({"L1": "Drive"}).save(tmp_path / "once")
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")
    (check,) = causalrep.load(tmp_path / "twice").checks
    assert check.message == "Calm down: none of the arrows of Drive is firm."
    assert (check.latents, check.arrows) == (("Drive",), (("Drive", "Calm"),))


def test_a_word_that_named_a_latent_in_the_fit_stays_in_sentences_and_is_explained(worded):
    renamed = worded.rename({"Calm": "Ease"})
    assert renamed.checks[0].message == worded.checks[0].message
    assert renamed.panels[0].header == ["L1", "Ease → L1"] and renamed.checks[0].arrows == (("L1", "Ease"),)
    assert "names the latent Calm, it means Ease" in repr(renamed)


def test_saving_replaces_an_earlier_result_and_spares_other_files(result, table, tmp_path):
    result.save(tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    fit(sample(TWO_TRAITS).corr(), n=500).save(tmp_path)
    assert (tmp_path / "thesis.txt").read_text() == "mine"
    assert not (tmp_path / "latents.csv").exists()


@pytest.mark.parametrize("after_a_save", [False, True])
def test_a_file_of_the_users_under_our_name_is_never_overwritten(result, tmp_path, after_a_save):
    if after_a_save:
        result.save(tmp_path)
    (tmp_path / "latents.csv").write_text("my work")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"latents\.csv"):
        result.save(tmp_path)
    assert contents(tmp_path) == before


def test_folders_that_cannot_be_opened_say_why(result, tmp_path):
    with pytest.raises(InputError, match=r"result\.json"):
        causalrep.load(tmp_path)
    (tmp_path / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="later causalrep"):
        causalrep.load(tmp_path)
    (tmp_path / "result.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        causalrep.load(tmp_path)


@given(cells=st.lists(st.text("=+-@'\",a1 ", min_size=1, max_size=4), min_size=2, max_size=5))
def test_text_survives_csv_and_starts_no_formula(cells, tmp_path_factory):
    file = tmp_path_factory.mktemp("csv") / "table.csv"
    table = pd.DataFrame({cells[0]: cells[1:]})
    file.write_bytes(to_csv(table))
    assert read_csv(file, str).to_dict("list") == table.to_dict("list")
    written = pd.read_csv(file, dtype=str, header=None, skip_blank_lines=False)[0]
    assert pd.to_numeric(written[written.str.match("[=+@-]")], errors="coerce").notna().all()
