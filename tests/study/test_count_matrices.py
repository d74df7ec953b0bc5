"""Sparse and single-precision matrices, counts and environments."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from causalrep import limits
from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_like, read_study

COUNTS = np.random.default_rng(0).poisson(0.7, (200, 5)).astype(np.float32)
COUNTS[3, 1] = 99


def read(data, **options):
    return read_study(data, Options(**options))


def as_frame(values):
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(values.shape[1])])


def rows_of(study):
    return np.vstack([chunk.values for chunk in study.chunks(64)])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_a_matrix_keeps_its_form_and_gives_dense_chunks(convert):
    study = read(convert(COUNTS), counts=True)
    assert {column.kind for column in study.columns} == {"continuous"} and rows_of(study).dtype == float
    for form in (study, read_like(convert(COUNTS), study.columns, (), Options(counts=True))):
        assert form.values.dtype == np.float32 and sparse.issparse(form.values) is (convert is not np.asarray)
        part = form.take(np.array([3, 3, 0])).select(["x4", "x2"])
        np.testing.assert_array_equal(rows_of(part), COUNTS[[3, 3, 0]][:, [3, 1]])


@settings(max_examples=60, deadline=None)
@given(arrays(float, (12, 3), elements=st.sampled_from([0, 1, 2, 2.5, -3, np.nan])), st.sampled_from(["0", "2", "x"]))
def test_a_matrix_reads_as_its_frame_does(values, code):
    values = np.c_[values, np.sqrt(np.arange(12)), np.arange(12) / 10]
    expected = read(as_frame(values), missing=(code,))
    for matrix in (values, sparse.csr_array(values)):
        study = read(matrix, missing=(code,))
        assert (study.columns, study.left_out) == (expected.columns, expected.left_out)
        np.testing.assert_array_equal(rows_of(study), expected.values)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, as_frame])
@pytest.mark.parametrize("value", [-1, 0.5, np.nan, np.inf])
def test_what_is_no_count_is_pointed_out(convert, value, monkeypatch):
    monkeypatch.setattr(limits, "SLAB_VALUES", 100)
    values = COUNTS.copy()
    values[150, 2] = value
    with pytest.raises(InputError, match=r"'x3'.*row 151"):
        read(convert(values), counts=True)
    with pytest.raises(InputError, match=r"'x3'.*row 151"):
        read_like(convert(values), read(COUNTS, counts=True).columns, (), Options(counts=True))


def test_counts_in_a_file_leave_out_only_the_index_text_and_constants(tmp_path):
    frame = as_frame(COUNTS).assign(silent=0, cell=[f"c{i}" for i in range(200)], ID=np.arange(200))
    frame.to_csv(tmp_path / "a.csv")
    study = read(tmp_path / "a.csv", counts=True)
    assert study.left_out == {"column_1": "a row counter", "silent": "constant", "cell": "an id"}
    assert study.names[-1] == "ID" and "ID may label the rows" in study.notes[0]


def test_counts_read_without_the_option_point_to_it():
    assert "--counts" in read(sparse.csr_array(COUNTS)).notes[0]
    with pytest.raises(InputError, match="--counts"):
        read(COUNTS)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_environments_are_text_labels(dtype):
    guides = pd.Series([1, 1.0, " 1 ", "1.0", "007", "-", "NA", None, 2.5, "NT "] * 20, dtype=dtype)
    study = read(as_frame(COUNTS).assign(guide=guides), counts=True, env="guide")
    assert study.design["guide"][:10].tolist() == ["1", "1", "1", "1", "007", "-", None, None, "2.5", "NT"]
    with pytest.raises(InputError, match="one column"):
        read(COUNTS, counts=True, env="x1,x2")


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, as_frame])
@pytest.mark.parametrize("counts", [True, False])
def test_a_matrix_with_nothing_to_measure_is_refused(convert, counts):
    with pytest.raises(InputError, match="No column is left"):
        read(convert(COUNTS), exclude=("x*",), counts=counts)
    with pytest.raises(InputError, match=r"x1 \(constant\)"):
        read(convert(0 * COUNTS), counts=counts)
