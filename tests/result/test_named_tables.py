"""A method's named tables, as frames and as files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import causalrep
from causalrep.folder import check_folder
from causalrep.result.panels import Listing


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 1)) + rng.normal(size=(500, 4))
    return causalrep.discover(pd.DataFrame(values, columns=["=1+1", "<b>", "L", "d"]), resamples=0)


def test_tables_survive_saving_and_renaming(result, tmp_path):
    result.rename({"L1": "@mood"}).save(tmp_path)
    expected = result.tables["loadings"].rename(columns={"L1": "@mood"}).replace({"L1": "@mood"})
    pd.testing.assert_frame_equal(causalrep.load(tmp_path).tables["loadings"], expected)
    written = pd.read_csv(tmp_path / "loadings.table.csv")
    assert set(written["item"]) == {"'=1+1", "<b>", "L", "d"}
    np.testing.assert_allclose(written["'@mood"], expected["@mood"])
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8")


def test_an_earlier_results_tables_go_unless_they_were_edited(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "fit.table.csv").write_text("mine")
    with pytest.raises(causalrep.InputError, match=r"fit\.table\.csv"):
        check_folder(tmp_path)
    assert causalrep.load(tmp_path).tables.keys() == result.tables.keys()
    (tmp_path / "fit.table.csv").rename(tmp_path / "mine.csv")
    replace(result, panels=()).save(tmp_path)
    assert not list(tmp_path.glob("*.table.csv")) and (tmp_path / "mine.csv").read_text() == "mine"


def test_a_tables_name_is_no_path():
    with pytest.raises(causalrep.InputError, match="lower-case"):
        Listing(title="", caption="", header=[], rows=[], name="../fit")
