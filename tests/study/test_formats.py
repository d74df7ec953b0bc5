"""One questionnaire in every format, and what each format adds."""

import gzip
import zipfile

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from scipy import sparse

from causalrep import limits
from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_like, read_study

N = 80
rng = np.random.default_rng(0)
ITEMS = pd.DataFrame({f"x{j}": rng.choice([1, 2, 3, 4, 5, 5, -99, np.nan], N) for j in (1, 2, 3)})
ITEMS = ITEMS.assign(x4=rng.normal(size=N).round(3), x5=rng.integers(0, 2, N), x6=2.0, x7=np.arange(N) + 1)
FRAME = ITEMS.assign(site=rng.integers(1, 4, N))
SCALE = dict(enumerate(["Never", "Rarely", "Sometimes", "Often", "Always"]))


def read(data, **options):
    return read_study(data, Options(**options))


def as_anndata(convert=np.asarray):
    obs = FRAME[["site"]].set_axis([f"cell{i}" for i in range(N)])
    return anndata.AnnData(convert(ITEMS.to_numpy()), obs=obs, var=pd.DataFrame(index=list(ITEMS)))


def write_ods(path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        filled = f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"
        return "<table:table-cell/>" if pd.isna(value) else filled

    lines = [list(FRAME), *FRAME.to_numpy().tolist()]
    rows = "".join(f"<table:table-row>{''.join(map(cell, line))}</table:table-row>" for line in lines)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="s">{rows}</table:table></office:body>')


def write_messy_sheet(path):
    lines = [["Wellbeing survey, wave 2"], [], list(FRAME), [f"How is your {name} today?" for name in FRAME]]
    lines += [*FRAME.to_numpy().tolist()[:9], [], *FRAME.to_numpy().tolist()[9:], [], ["Exported by the panel"]]
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        pd.DataFrame(lines).to_excel(book, sheet_name="Data", header=False, index=False, startrow=1, startcol=2)


WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.tsv.gz": lambda path: FRAME.astype(float).to_csv(path, index=False, sep="\t", decimal=","),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "messy.xlsx": write_messy_sheet,
    "a.ods": write_ods,
    "a.parquet": FRAME.to_parquet,
    "a.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "a.dta": lambda path: pyreadstat.write_dta(FRAME, path),
    "a.npz": lambda path: np.savez(path, answers=ITEMS.to_numpy(), site=FRAME["site"], other=np.arange(3)),
    "a.h5ad": lambda path: as_anndata().write_h5ad(path),
    "sparse.h5ad": lambda path: as_anndata(sparse.csc_matrix).write_h5ad(path),
}


def written(folder, name):
    WRITERS[name](folder / name)
    return folder / name


def assert_same(study, expected):
    assert (study.columns, study.left_out) == (expected.columns, expected.left_out)
    np.testing.assert_array_equal(next(study.chunks()).values, expected.values)


@pytest.mark.parametrize("source", [*WRITERS, "polars", "anndata"])
def test_every_format_gives_the_same_study(source, tmp_path):
    in_memory = {"polars": lambda: pl.from_pandas(FRAME), "anndata": as_anndata}
    data = written(tmp_path, source) if source in WRITERS else in_memory[source]()
    options = Options(missing=("-99",), env="site")
    expected, study = read_study(FRAME, options), read_study(data, options)
    assert expected.left_out == {"x6": "constant", "x7": "a row counter"}
    assert_same(study, expected)
    again = read_like(data, expected.columns[::-1], (), options)
    np.testing.assert_array_equal(next(again.chunks()).values, expected.values[:, ::-1])
    assert study.design["site"].tolist() == again.design["site"].tolist() == FRAME["site"].astype(str).tolist()
    with pytest.raises(InputError, match="--missing -99"):
        read(data, env="site")


def test_files_of_one_matrix(tmp_path):
    np.save(tmp_path / "a.npy", ITEMS.to_numpy())
    np.save(tmp_path / "records.npy", ITEMS.to_records(index=False))
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(ITEMS.to_numpy()))
    for path in tmp_path.iterdir():
        assert_same(read(path, missing=("-99",)), read(ITEMS, missing=("-99",)))


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"a.csv"}))
def test_a_damaged_or_mislabelled_file_is_an_input_error(name, tmp_path):
    path = written(tmp_path, name)
    for content in (path.read_bytes()[: path.stat().st_size // 2], FRAME.to_csv().encode(), b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match=name):
            read(path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("limit", ["MOST_COLUMNS", "MOST_VALUES", "MOST_FILE_BYTES"])
def test_limits_hold_in_every_format(name, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="the limit"):
        read(written(tmp_path, name))


def test_compressed_text_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 1000))
    with pytest.raises(InputError, match="the limit"):
        read(tmp_path / "a.csv.gz")


def test_array_chooses_a_sheet_and_messages_give_its_rows(tmp_path):
    path = tmp_path / "two.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[["x4", "x5"]].to_excel(book, sheet_name="Wave 1", index=False)
        pd.DataFrame({"a": [1.5, 2.5, "oops", 4], "b": [3, 1, 2, 2]}).to_excel(book, sheet_name="Wave 2", startrow=3)
    assert read(path, array="Wave 1").names == ["x4", "x5"]
    for array, message in {
        None: "'Wave 1' and 'Wave 2'.*--array",
        "wave2": "mean 'Wave 2'",
        "Wave 2": "line 7",
    }.items():
        with pytest.raises(InputError, match=message):
            read(path, array=array)
    with pytest.raises(InputError, match="--array"):
        read(FRAME, array="X")


def test_array_chooses_in_an_npz_and_nothing_is_unpickled(tmp_path):
    pickled = np.full((N, 2), {}, dtype=object)
    np.savez(tmp_path / "a.npz", a=rng.normal(size=(N, 2)), b=rng.normal(size=(N, 3)), c=pickled, d=pickled[:, 0])
    np.save(tmp_path / "a.npy", pickled)
    study = read(tmp_path / "a.npz", array="b")
    assert len(study.columns) == 3 and "pickled array d" in study.notes[0]
    for name, array, message in (("a.npz", None, "'a' and 'b'"), ("a.npz", "c", "pickled"), ("a.npy", None, "pickled")):
        with pytest.raises(InputError, match=message):
            read(tmp_path / name, array=array)


def test_layers_raw_and_obs_of_anndata(tmp_path):
    cells = as_anndata()
    cells.raw = cells.copy()
    cells = cells[:, ["x4", "x5"]].copy()
    cells.layers["twice"] = 2 * cells.X
    cells.write_h5ad(tmp_path / "a.h5ad")
    for data in (cells, cells[:], tmp_path / "a.h5ad", anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")):
        assert read(data).names == ["x4", "x5"] and read(data).design["obs_names"][3] == "cell3"
        assert list(read(data, id="site").design) == ["site"]
        np.testing.assert_array_equal(read(data, array="twice").values, 2 * cells.X)
        assert read(data, array="raw", columns=("x1",), missing=("-99",)).names == ["x1"]
        np.testing.assert_array_equal(read(data, covariates=("site",)).covariate_values[:, 0], FRAME["site"] == 2)
        with pytest.raises(InputError, match="never measured"):
            read(data, columns=("x4,site",))


def test_a_meaningful_index_names_the_rows():
    frame = FRAME[["x4", "x5"]]
    assert read(frame).design.empty
    assert read(frame.iloc[5:]).design["index"][0] == 5
    study = read(frame.set_index([FRAME["x7"], FRAME["site"]]), env="site")
    assert list(study.design) == ["x7", "site"] and study.names == ["x4", "x5"]


def labelled_file(path, declare):
    answers = pd.DataFrame({"a": np.arange(N) % 5, "b": np.arange(N) // 2 % 5, "sex": np.arange(N) % 2 + 1})
    answers.loc[:2, "a"] = 8
    labels = {"a": SCALE | {8: "Refused"}, "b": SCALE, "sex": {1: "Male", 2: "Female"}}
    if path.suffix == ".sav":
        ranges = {"a": [{"lo": 7, "hi": 9}]} if declare else None
        pyreadstat.write_sav(answers, path, variable_value_labels=labels, missing_ranges=ranges)
    elif declare:
        answers["a"], labels["a"] = answers["a"].astype(object).replace({8: "r"}), SCALE | {"r": "Refused"}
        pyreadstat.write_dta(answers, path, variable_value_labels=labels, missing_user_values={"a": ["r"]})
    else:
        pyreadstat.write_dta(answers, path, variable_value_labels=labels)
    return path


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize("declare", [True, False])
def test_value_labels_and_missing_codes(suffix, declare, tmp_path):
    path = labelled_file(tmp_path / f"a.{suffix}", declare)
    study = read(path, covariates=("sex",))
    assert [(column.kind, column.levels) for column in study.columns] == [("ordinal", (0, 1, 2, 3, 4))] * 2
    assert np.isnan(study.values[:, 0]).sum() == 3
    assert any("'Refused'" in note for note in study.notes) is not declare

    labels = pd.DataFrame({"a": ["often", "Refused"], "b": ["Never", "Always"], "sex": ["Male", "Female"]})
    codes = pd.DataFrame({"a": [3, None], "b": [0, 4], "sex": [1, 2]})
    for rows in (labels, codes):
        new = read_like(rows, study.columns, study.covariates, Options())
        np.testing.assert_array_equal(np.c_[new.values, new.covariate_values], [[3, 0, 1], [np.nan, 4, 0]])
    again = read_like(path, study.columns, study.covariates, Options())
    np.testing.assert_array_equal(again.values, study.values)
    np.testing.assert_array_equal(again.covariate_values, study.covariate_values)


def test_options_can_name_value_labels(tmp_path):
    path = labelled_file(tmp_path / "a.sav", declare=False)
    study = read(path, types=("a=Refused<" + "<".join(SCALE.values()),), missing=("Always",), env="sex")
    np.testing.assert_array_equal(study.values[2:6], [[1, 1], [5, 1], [np.nan, 2], [2, 2]])
    assert set(study.design["sex"]) == {"Male", "Female"}
