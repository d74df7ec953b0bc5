"""A covariance matrix in place of rows."""

import numpy as np
import pandas as pd
import pytest

from causalrep.errors import InputError
from causalrep.options import Options
from causalrep.study import read_study

MATRIX = np.array([[1, 0.5, 0.3], [0.5, 2, -0.2], [0.3, -0.2, 1.5]])
FRAME = pd.DataFrame(MATRIX, list("abc"), list("abc"))
FILES = {
    "full": FRAME.to_csv(),
    "no row names": FRAME.to_csv(index=False),
    "no column names": FRAME.to_csv(header=False),
    "rows in another order": FRAME.iloc[::-1].to_csv(),
    "lower": FRAME.where(np.tri(3, dtype=bool)).to_csv(sep=";", decimal=","),
    "upper": FRAME.where(np.tri(3, dtype=bool).T).to_csv(),
    "ragged lower": "Table 1\n,a,b,c\na,1\nb,.5,2\nc,.3,-.2,1.5\n",
    "ragged upper": "a,b,c\n1,.5,.3\n2,-.2\n1.5\n",
    "typed": "a b c\na 1\nb .5 2\nc .3 -.2 1.5\n",
}


@pytest.mark.parametrize("form", FILES)
def test_every_form_gives_the_matrix_and_needs_n(tmp_path, form):
    path = tmp_path / "matrix.csv"
    path.write_text(FILES[form])
    study = read_study(path, Options(n=200))
    assert (study.names, study.rows, study.values) == (list("abc"), 200, None)
    np.testing.assert_array_equal(study.covariance, MATRIX)
    with pytest.raises(InputError, match="with --n"):
        read_study(path, Options())


def test_columns_are_chosen_on_both_axes():
    np.testing.assert_array_equal(read_study(FRAME, Options(n=50, exclude=("b",))).covariance, [[1, 0.3], [0.3, 1.5]])


def test_a_singular_matrix_is_left_to_the_method():
    assert read_study(np.ones((2, 2)), Options(n=50)).names == ["x1", "x2"]


def test_square_data_are_rows():
    assert read_study(np.random.default_rng(0).normal(size=(4, 4)), Options()).covariance is None


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.array([[1, 0.5], [0.4, 1]]), "not symmetric.*'x1'"),
        (np.array([[1, 1.2], [1.2, 1]]), "not positive semi-definite"),
        (np.array([[1, np.nan], [np.nan, 1]]), "no entry for 'x1' and 'x2'"),
        (np.array([[-1, 0], [0, 1]]), "diagonal for 'x1'"),
        (np.ones((5, 2)), "5 rows and 2 columns"),
        (FRAME.rename(index={"c": "d"}), "row named 'd'.*no row for c"),
    ],
)
def test_a_faulty_matrix_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_study(data, Options(n=100))
