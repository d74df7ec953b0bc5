"""A file that stays on disk gives the same study, result and refusals as the same file read whole."""

import gc
import gzip
import pickle
import tempfile
from contextlib import contextmanager

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import TWO_TRAITS, fit, sample
from scipy import sparse

import causalrep
from causalrep import limits
from causalrep.confirm import halves
from causalrep.errors import InputError
from causalrep.nn.examples import Examples
from causalrep.options import Options
from causalrep.simulate import Experiment, as_counts
from causalrep.stats import pair_sums
from causalrep.study import read_like, read_study
from causalrep.study.files import parquet
from causalrep.study.several import read_domains
from causalrep.study.storage.block import dense
from causalrep.study.storage.disk.scratch import is_mapped

ROWS, LATE = 1500, 1400  # far below the rows from which kinds are guessed


@contextmanager
def streaming(partition=4000):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HELD_BYTES": 0, "PARTITION_VALUES": partition, "SLAB_VALUES": 2000}.items():
            patch.setattr(limits, name, value)
        yield


def outcome(read, on_disk):
    try:
        study = read()
    except InputError as error:
        return str(error)
    assert study.is_on_disk == on_disk
    values = np.vstack([np.hstack(chunk[1:]) for chunk in study.chunks()])
    design = study.design.astype(object).where(study.design.notna(), None).to_dict("list")
    return (
        study.columns,
        study.covariates,
        study.left_out,
        study.notes,
        design,
        np.nan_to_num(values, nan=-7.5).tolist(),
    )


def same_both_ways(read, partition=4000):
    whole = outcome(read, on_disk=False)
    with streaming(partition):
        assert outcome(read, on_disk=True) == whole
    return whole


def survey():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=ROWS).round(4) for name in "ab"}
    columns |= {"item": rng.integers(1, 6, ROWS), "calm": rng.choice(["yes", "no"], ROWS), "flat": 3.0}
    return pd.DataFrame(columns | {"clock": rng.permutation(ROWS) / 8, "who": [f"p{k}" for k in range(ROWS)]})


def save(frame, path):
    frame.to_parquet(path, row_group_size=600) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
@pytest.mark.parametrize(
    ("column", "value", "options", "refusal"),
    [
        ("a", np.nan, {"covariates": ("calm",), "id": "who"}, None),
        ("a", -999, {}, "looks like a code"),
        ("a", -999, {"missing": ("-999",)}, None),
        ("b", np.inf, {}, "infinite"),
        ("item", 6, {}, None),
        ("item", 9, {}, "looks like a code"),
        ("flat", 4, {}, None),
        ("calm", "maybe", {}, "not among its answers"),
    ],
)
def test_a_cell_far_down_is_read_as_in_the_whole_file(name, column, value, options, refusal, tmp_path):
    frame = survey()
    frame.loc[LATE, column] = value
    found = same_both_ways(lambda: read_study(save(frame, tmp_path / name), Options(**options)))
    assert (refusal in found and f"row {LATE + 1}" in found) if refusal else found[2]["clock"] == "a row counter"


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_a_spike_and_a_coded_category_are_found_on_disk(name, tmp_path):
    frame = survey()
    frame["b"] += np.array([0, 1, -1, 0, -1, 1])[frame["item"]]
    fitted = read_study(save(frame, tmp_path / name), Options())
    assert len(same_both_ways(lambda: read_study(tmp_path / name, Options()))[1]) == 4
    frame.loc[LATE : LATE + 2, "a"] = -200
    path = save(frame, tmp_path / name)
    assert "--missing -200" in same_both_ways(lambda: read_study(path, Options()))
    assert "--missing -200" in same_both_ways(lambda: read_like(path, fitted.columns, fitted.covariates, Options()))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,5;oops;x", "'oops' (row 1401, line 1403)"),
        ("1,5;2", "Line 1403"),
        ('1,5;2;"open', "Line 1403"),
        (";;", "dropped (line 1403)"),
        ("n/a;2,5;Zoë", "footer"),
    ],
)
def test_messy_text_is_read_as_it_is_whole(line, expected, tmp_path):
    rng = np.random.default_rng(0)
    lines = [f"{rng.normal():.3f};{rng.integers(10, 90)};n{k}".replace(".", ",") for k in range(ROWS)]
    lines[LATE] = line
    text = "\r\n".join(["Study of 2024", "a;b;name", *lines, "Total;1;", ""])
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    assert expected in str(same_both_ways(lambda: read_study(path, Options(id="name"))))


@settings(max_examples=4, deadline=None)
@given(st.lists(st.sampled_from(['"two\nlines"', '5" nail', '"a,b"', "plain", ""]), min_size=30), st.integers(20, 90))
def test_text_may_be_cut_anywhere(remarks, piece):
    lines = [f"{np.sin(k):.3f},{np.cos(k):.3f},{remark}" for k, remark in enumerate(remarks)]
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        print("a,b,remark", *lines, sep="\n", file=file, flush=True)
        assert len(same_both_ways(lambda: read_study(file.name, Options(id="remark")), piece)[-1]) == len(remarks)


def test_a_partitioned_folder_is_one_table_with_its_keys_in_the_design(tmp_path):
    frame = survey().assign(site=np.repeat(["2", "10", "a b"], ROWS // 3))
    frame.to_parquet(tmp_path / "parts", partition_cols=["site"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    found = same_both_ways(lambda: read_study(tmp_path / "parts", Options(env="site")))
    assert found[4] == {"site": frame["site"].tolist()} and [row[0] for row in found[5]] == frame["a"].tolist()
    frame[["a"]].to_parquet(tmp_path / "parts" / "other.parquet")
    with pytest.raises(InputError, match="the same columns"):
        read_study(tmp_path / "parts", Options())


def test_an_index_and_truth_values_with_one_gap_are_read_as_in_the_whole_file(tmp_path):
    frame = survey().set_index("who").assign(well=[k % 3 == 0 if k != LATE else None for k in range(ROWS)])
    found = same_both_ways(lambda: read_study(save(frame, tmp_path / "a.parquet"), Options()))
    assert found[0][-1].words == ("false", "true") and list(found[4]) == ["who"]


@pytest.mark.parametrize(("value", "refused"), [(6, False), (99, True)])
def test_new_rows_are_checked_to_the_end(value, refused, tmp_path):
    frame = survey()
    columns = read_study(frame, Options()).columns
    frame.loc[LATE, "item"] = value
    found = same_both_ways(lambda: read_like(save(frame, tmp_path / "a.csv"), columns, (), Options()))
    assert isinstance(found, str) == refused


def screen(layout=sparse.csr_matrix):
    rng = np.random.default_rng(0)
    true = Experiment.random(rng, 2, 30, kind=None).with_interventions(rng, [(0,), (1,)], shift=1.0)
    labels, latents = true.draw_latents(rng, [400] * 3)
    counts = as_counts(rng, 0.4 * latents / latents.std(0) @ true.mixing.T, rng.normal(size=30)).astype(np.float32)
    return anndata.AnnData(layout(counts), obs=pd.DataFrame({"env": labels}, index=[f"c{k}" for k in range(1200)]))


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_every_layout_of_cells_is_read_as_it_is_whole(layout, tmp_path):
    screen(lambda counts: layout(counts + np.eye(*counts.shape, -1190) / 2)).write_h5ad(path := tmp_path / "a.h5ad")
    assert ".5 (row 1191)" in same_both_ways(lambda: read_study(path, Options(counts=True)))
    assert same_both_ways(lambda: read_study(anndata.read_h5ad(path, backed="r"), Options()))[0]


def test_rlcd_reads_a_file_once_to_fit_and_saves_the_same_latents(tmp_path, monkeypatch):
    frame = sample(TWO_TRAITS, ROWS)
    frame.iloc[LATE, 0] = np.nan
    monkeypatch.setattr(pair_sums, "SHAPE_ROWS", 500)
    whole, read, batches = fit(path := save(frame, tmp_path / "a.parquet")), [], parquet.RowGroups.batches
    monkeypatch.setattr(parquet.RowGroups, "batches", lambda *a: (read.append(len(b)) or b for b in batches(*a)))
    with streaming():
        streamed = fit(path)
        assert sum(read) < 3 * ROWS  # the first rows, the fit and the scores
        streamed.save(tmp_path / "r")
        assert is_mapped(streamed.latents.iloc[:, 0].to_numpy())
        assert np.allclose(causalrep.apply(streamed, path).latents, whole.latents)
    assert np.allclose(causalrep.load(tmp_path / "r").latents, whole.latents) and streamed.notes == whole.notes
    assert np.allclose(*([check.statistic or 0 for check in result.checks] for result in (streamed, whole)), atol=1e-6)


def test_lcd_gives_the_same_cells_file(tmp_path):
    screen().write_h5ad(path := tmp_path / "a.h5ad")
    whole = fit(path, **(options := {"env": "env", "control": "control", "counts": True}))
    with streaming():
        (streamed := fit(path, **options)).save(tmp_path / "r")
    saved = anndata.read_h5ad(tmp_path / "r" / "cells.h5ad")
    assert streamed.targets == whole.targets and np.allclose(saved.obsm["X_causalrep"], whole.latents, atol=1e-3)
    assert (saved.X != screen().X).nnz == 0 and saved.varm["causalrep_loadings"].shape == whole.loadings.shape


def test_any_rows_of_a_matrix_on_disk_survive_pickling_and_temporary_files_go(tmp_path, monkeypatch):
    path = save(survey()[["a", "b"]], tmp_path / "a.csv")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    whole, rows = read_study(path, Options()).values, np.array([3, 700, 700, 1499])
    with streaming():
        study = read_study(path, Options())
        for chosen in (rows, rows[::-1]):
            part = pickle.loads(pickle.dumps(study.take(chosen).select(["b"])))
            assert (dense(part.take(np.array([0, 3])).values) == whole[chosen[[0, 3]], 1:]).all()
    assert any(scratch.iterdir())
    del study
    gc.collect()
    assert not any(scratch.iterdir())


def test_many_rows_are_resampled_from_a_pool_that_keeps_small_environments(monkeypatch):
    monkeypatch.setattr(halves, "POOL_ROWS", 300)
    monkeypatch.setattr(halves, "ROWS_OF_A_STRATUM", 50)
    study = read_study(survey().assign(env=["rare"] * 40 + ["usual"] * (ROWS - 40)), Options(env="env"))
    drawn = halves.Halves(study, 0, "env")
    assert drawn.draw(0).design["env"].value_counts().to_dict() == {"usual": 146, "rare": 20}
    assert "332 of the 1,500 rows" in drawn.notes[0]


def test_a_method_that_holds_its_rows_refuses_too_many(tmp_path, monkeypatch):
    path = save(sample(TWO_TRAITS, ROWS), tmp_path / "a.parquet")
    monkeypatch.setattr(limits, "MOST_VALUES", 5 * ROWS)
    with streaming(), pytest.raises(InputError, match="lingam holds its rows in memory"):
        fit(path, method="lingam")


def test_a_neural_method_trains_on_batches_from_disk_to_the_same_latents(tmp_path, monkeypatch, quick_training):
    frame = sample(TWO_TRAITS, 600).assign(site=np.arange(600) % 6)
    frame.iloc[5, 0], path, held = np.nan, tmp_path / "a.parquet", []
    tensors = Examples.tensors
    monkeypatch.setattr(Examples, "tensors", lambda self, *a: held.append(self.in_memory) or tensors(self, *a))
    with quick_training(0, 5):
        whole = fit(save(frame, path), env="site", latents=2)
        assert all(held)
        with streaming():
            assert np.allclose(fit(path, env="site", latents=2).latents, whole.latents, atol=0.02) and not all(held)


def test_unpaired_files_are_stacked_and_halved_as_if_whole(tmp_path):
    files = {name: save(survey()[list(name)], tmp_path / f"{name}.parquet") for name in ("ab", "b")}
    assert same_both_ways(lambda: halves.Halves(read_domains(files, Options()), 0, "domain").draw(1))[0]
