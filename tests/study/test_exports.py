"""Files as survey tools, spreadsheets and table stores write them."""

import numpy as np
import pandas as pd
import pytest

from causalrep import InputError
from causalrep.options import Options
from causalrep.study import read_study

ANSWERS = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 4)), columns=["q1", "q2", "q3", "q4"])


@pytest.mark.parametrize(
    "form", [{"orient": "records"}, {"orient": "records", "lines": True}, {"indent": 2}, {"orient": "values"}]
)
def test_json_is_named_as_the_cause(tmp_path, form):
    ANSWERS.to_json(path := tmp_path / "data.json", **form)
    with pytest.raises(InputError, match="holds JSON"):
        read_study(path, Options())


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")],
)
@pytest.mark.parametrize("given", [".", "data"])
def test_a_table_with_a_log_is_refused(tmp_path, log, kind, given):
    (tmp_path / "data").mkdir()
    ANSWERS.to_parquet(tmp_path / "data/part.parquet")
    assert read_study(tmp_path / given, Options()).rows == 60
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).touch()
    with pytest.raises(InputError, match=f"{kind} table.*Export"):
        read_study(tmp_path / given, Options())
