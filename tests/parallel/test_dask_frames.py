"""Dask frames without a cluster."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from models import TWO_TRAITS, fit, sample

from causalrep import InputError, Options
from causalrep.estimators import RLCD
from causalrep.study import read_study
from causalrep.study.storage.block import dense


@pytest.fixture(scope="module")
def table():
    table = sample(TWO_TRAITS, rows=600)
    answers = pd.cut(table["b4"], 2, labels=["no", "yes"]).astype(str).where(table["a2"] < 2)
    return table.assign(a1=table["a1"].round().clip(-2, 2), b4=answers, who=[f"p{row:03}" for row in range(600)])


@pytest.mark.parametrize(
    "prepared",
    [
        lambda frame: frame,
        lambda frame: frame[frame["who"] > "p250"],  # the first partition is left empty
        lambda frame: frame.set_index("who"),
        lambda frame: frame.assign(a2=frame["a2"] - frame["a2"].max()).sort_values("a3").reset_index(drop=True),
        lambda frame: frame.rename(columns={"a1": 1, "a2": 2}),
    ],
    ids=["plain", "filtered", "indexed", "shuffled", "numbered"],
)
def test_it_is_read_as_the_pandas_frame_would_be_and_stays_with_dask(table, prepared):
    study = read_study(prepared(dd.from_pandas(table, npartitions=3)), Options())
    frame = prepared(table)
    expected = read_study(frame if frame.index.name else frame.reset_index(drop=True), Options())
    assert study.is_on_disk
    assert (study.columns, study.left_out) == (expected.columns, expected.left_out)
    assert study.design.to_dict("list") == expected.design.to_dict("list")
    np.testing.assert_array_equal(dense(study.values), expected.values)


def test_a_fit_and_new_rows_match_those_of_the_pandas_frame(table, tmp_path):
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path, write_index=False)
    frame = dd.read_parquet(tmp_path)
    result, expected = fit(frame, resamples=2), fit(table, resamples=2)
    assert [(str(edge), edge.stability) for edge in result.graph] == [
        (str(edge), edge.stability) for edge in expected.graph
    ]
    np.testing.assert_allclose(result.latents, expected.latents, atol=1e-5)
    np.testing.assert_allclose(result.apply(frame).latents, expected.latents, atol=1e-5)


def test_an_estimator_computes_the_frame(table):
    numbers, estimator = table.select_dtypes("number"), RLCD(resamples=0)
    scores = estimator.fit_transform(dd.from_pandas(numbers, npartitions=2))
    np.testing.assert_array_equal(scores, estimator.fit_transform(numbers))


def test_bad_frames_are_refused(table):
    frame, sizes = dd.from_pandas(table, npartitions=2), iter(range(300, 0, -1))
    numbers = frame[["a2", "a3"]]
    for bad, message in [
        (frame[frame["a2"] > 99], "no rows"),
        (frame.map_partitions(lambda part: part[: next(sizes)], meta=frame), "other rows each time"),
        (numbers.map_partitions(lambda part: part.assign(a2=part["a2"] * 1j)), "neither numbers nor text"),
        (numbers.map_partitions(lambda part: part.astype(str) if part.index[0] else part, meta=numbers), "differs"),
        (numbers.rename(columns={"a2": 1, "a3": "1"}), "both named '1'"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(bad)
