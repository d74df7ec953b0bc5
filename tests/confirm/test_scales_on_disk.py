import dask.dataframe as dd
import numpy as np
import pytest
from models import fit
from questionnaires import answers, links, traits

from causalrep import Options, limits
from causalrep.study import read_study


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return answers(rng, traits(rng, 3000, {(0, 2): 0.35, (1, 2): 0.35}, 3), items=5)


def test_a_collider_among_scales_survives_its_refits(table):
    assert links(fit(table, method="scales", resamples=10)) == {"a -> c", "b -> c"}


@pytest.mark.parametrize("opened", [str, dd.read_parquet], ids=["file", "dask"])
def test_scales_and_their_stability_are_the_same_from_rows_that_stay_on_disk(table, opened, tmp_path, monkeypatch):
    expected = fit(table, method="scales", resamples=2)
    table.to_parquet(path := tmp_path / "answers.parquet", row_group_size=1000)
    monkeypatch.setattr(limits, "is_large", lambda *_: True)
    assert read_study(opened(path), Options()).is_on_disk
    result = fit(opened(path), method="scales", resamples=2)
    assert [(str(e), e.stability) for e in result.graph] == [(str(e), e.stability) for e in expected.graph]
    np.testing.assert_allclose(result.latents, expected.latents, atol=1e-4)
