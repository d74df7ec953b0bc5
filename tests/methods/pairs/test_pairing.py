import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import fit

from causalrep import InputError
from causalrep.methods.pairs.pairing import find_pairs, read_pairs
from causalrep.simulate import PairedSystem
from causalrep.study import Study
from causalrep.study.design.roles import Roles


def study_of(ids):
    return Study((), len(ids), design=pd.DataFrame({"id": ids}), roles=Roles(pair="id"))


@given(st.lists(st.sampled_from([*"abcdefg", None]), min_size=1, max_size=16))
def test_pairs_are_the_ids_with_two_rows_and_the_earlier_is_first(ids):
    places = [[row for row, other in enumerate(ids) if other == one] for one in dict.fromkeys(ids) if one]
    assert find_pairs(study_of(ids), "id").rows.tolist() == [rows for rows in places if len(rows) == 2]


def test_other_ids_are_named():
    pairs = read_pairs(study_of([*map(str, range(150))] * 2 + ["lone", *["trio"] * 3, None]))
    assert pairs.notes[:3] == (
        "Ids with one row (1): lone.",
        "Ids with three or more rows (1): trio.",
        "Rows without an id (1): 305.",
    )


def test_mostly_other_ids_are_an_error():
    with pytest.raises(
        InputError, match=r"'id' puts 300 of 900 rows in pairs. Ids with three or more rows \(200\): t0"
    ):
        read_pairs(study_of([*map(str, range(150))] * 2 + [f"t{k}" for k in range(200)] * 3))


def test_pairs_that_never_differ_are_an_error():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="Only 0 of 300 pairs"):
        fit(PairedSystem.random(rng, 2).sample(rng, 300, hit=[])[0], pair="pair", latents=2)


@pytest.mark.parametrize("method", ["ilcm", "content-style"])
def test_shuffled_pairs_identify_nothing(method, tmp_path):
    rng = np.random.default_rng(0)
    table = PairedSystem.random(rng, 3).sample(rng, 2000)[0]
    result = fit(table.assign(pair=rng.permutation(table["pair"])), pair="pair", method=method, latents=3)
    assert (result.check("pairing").status, result.identifiability.level, result.graph.latents) == ("fail", "none", ())
    result.save(tmp_path)
    assert "no more alike" in (tmp_path / "report.html").read_text()
