"""Whatever an AnnData holds, its result is saved."""

import datetime as dt

import anndata
import numpy as np
import pandas as pd
import pytest
from models import TWO_TRAITS, fit, sample

import causalrep
from causalrep import InputError, limits

ROWS = 200
DAYS = pd.date_range("2021-03-01", periods=ROWS)
pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")


@pytest.fixture
def cells():
    table = sample(TWO_TRAITS, ROWS)
    obs = pd.DataFrame(index=[f"cell{k}" for k in range(ROWS)])
    return anndata.AnnData(table.to_numpy(), obs=obs, var=pd.DataFrame(index=table.columns))


def saved_cells(result, folder):
    result.save(folder)
    written = anndata.read_h5ad(folder / "cells.h5ad")
    np.testing.assert_array_equal(written.obsm["X_causalrep"], result.latents)
    return written


@pytest.fixture(params=["in memory", "backed and large"])
def held(request, cells, tmp_path, monkeypatch):
    if request.param == "in memory":
        return cells
    monkeypatch.setattr(limits, "HELD_BYTES", 1000)
    cells.write_h5ad(tmp_path / "in.h5ad")
    return anndata.read_h5ad(tmp_path / "in.h5ad", backed="r")


def test_nullable_names_are_saved(cells, tmp_path):
    cells.obs.index, cells.var.index = cells.obs.index.astype("string"), cells.var.index.astype("string")
    cells.obs["note"] = pd.array([None, *map(str, range(ROWS - 1))], "string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "in.h5ad", convert_strings_to_categoricals=False)
    written = saved_cells(fit(tmp_path / "in.h5ad"), tmp_path / "out")
    assert (list(written.obs_names), list(written.var_names)) == (list(cells.obs_names), list(cells.var_names))
    assert written.obs["note"].isna().tolist() == cells.obs["note"].isna().tolist()


def test_what_the_format_cannot_store_becomes_text(held, tmp_path):
    odd = {
        "day": DAYS.where(np.arange(ROWS) > 0),
        "zoned": DAYS.tz_localize("Europe/Oslo"),
        "date": DAYS.date,
        "age": DAYS - DAYS[0],
        "month": DAYS.to_period("M"),
        "band": pd.cut(np.arange(ROWS), 2),
        "mixed": [1, "a"] * (ROWS // 2),
        "lists": [[1, 2]] * ROWS,
        "empty": [None] * ROWS,
        "dose": pd.array([None, 0.5] * (ROWS // 2), "Float64"),
        "CD4/CD8": 1.5,
        7: "seven",
        "_index": 1,
    }
    for name, values in odd.items():
        held.obs[name] = values
    held.obs.index.name = "dose"
    held.var["added"] = DAYS[0]
    held.uns = {"run": {"on": dt.date(2021, 3, 1), 3: (1, 2), "days": DAYS.to_numpy()}, "steps": [{"a": 1}, 2]}
    held.obsm["visits"] = held.obs[["day"]]
    if not held.isbacked:
        held.raw = held
    written = saved_cells(fit(held), tmp_path / "out")
    assert len(written.obs.columns) == len(odd)
    pd.testing.assert_index_equal(pd.DatetimeIndex(written.obs["day"].tolist()), odd["day"], exact=False)
    np.testing.assert_array_equal(written.obs["dose"].astype(float)[:2], [np.nan, 0.5])
    assert (written.obs["band"].cat.ordered, written.uns["run"]["on"]) == (True, "2021-03-01")
    assert (list(written.obs_names), written.raw is None) == (list(held.obs_names), held.raw is None)
    assert held.obs["day"].dtype.kind == "M"


def test_genes_of_one_name_keep_their_own_loadings(cells, tmp_path):
    cells.var_names = ["same"] * cells.n_vars
    result = fit(cells)
    np.testing.assert_array_equal(saved_cells(result, tmp_path).varm["causalrep_loadings"], result.loadings)


@pytest.mark.parametrize("fate", ["deleted", "damaged", "shortened"])
def test_the_fit_is_saved_even_if_its_cells_cannot_be(cells, tmp_path, fate):
    cells.write_h5ad(source := tmp_path / "in.h5ad")
    result = fit(source)
    {"deleted": source.unlink, "damaged": lambda: source.write_text("x")}.get(fate, lambda: cells[:9].write(source))()
    with pytest.warns(UserWarning, match=r"without cells\.h5ad"):
        result.save(tmp_path / "out")
    loaded = causalrep.load(tmp_path / "out")
    assert (loaded.graph, loaded.cells) == (result.graph, None)


def test_a_folders_own_cells_are_not_lost_where_they_cannot_be_written_again(cells, tmp_path, monkeypatch):
    fit(cells).save(tmp_path)
    monkeypatch.setattr(anndata, "read_h5ad", None)
    with pytest.raises(InputError, match="cannot be copied"):
        causalrep.load(tmp_path).rename({"L1": "Calm"}).save(tmp_path)
    assert causalrep.load(tmp_path).cells.exists()


@pytest.mark.parametrize("backed", [False, True])
def test_a_fit_to_a_results_cells_does_not_replace_them(cells, tmp_path, backed):
    fit(cells).save(tmp_path)
    source = tmp_path / "cells.h5ad"
    with pytest.raises(InputError, match="would replace the input"):
        fit(anndata.read_h5ad(source, backed="r") if backed else source).save(tmp_path)
