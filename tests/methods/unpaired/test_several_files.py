"""Reading several files, and telling which of them new rows are like."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from models import fit

import causalrep
from causalrep import InputError, Options
from causalrep.confirm.halves import Halves
from causalrep.simulate import UnpairedDomains
from causalrep.study.several import read_domains

RNG = np.random.default_rng(0)
TABLES = UnpairedDomains.random(RNG, 2, (1, 1), 4).sample(RNG, 3000)[0]


def read(**options):
    first = TABLES[0][:6].assign(who=list("uvwxyz"), size=[1.5, 2.5, -99, 0.3, 4.1, 2.2])
    return read_domains({"a": first, "b": TABLES[1][:4].assign(size=[0.1, 0.7, 0.2, 0.9])}, Options.of(options))


def test_options_apply_wherever_their_columns_are():
    study = read(exclude="a1,b[12]", id="who", missing=-99)
    assert study.names == ["a2", "a3", "a4", "a:size", "b3", "b4", "b:size"]
    assert study.design["domain"].tolist() == ["a"] * 6 + ["b"] * 4
    assert study.design["who"][:6].tolist() == list("uvwxyz")
    assert np.isnan(next(study.chunks()).values).sum(1).tolist() == [3, 3, 4, 3, 3, 3, 4, 4, 4, 4]
    assert read(columns="a1,b:size", missing=-99).names == ["a1", "size"]
    assert read(exclude="size").names == [*TABLES[0], *TABLES[1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"exclude": "c1"}, "matches no column"), ({"id": "name"}, "--id 'name'"), ({"columns": "a?"}, "In b: --columns")],
)
def test_an_option_that_means_nothing_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


def test_halves_take_half_of_every_domain():
    study = read(exclude="size")
    assert [part.rows for _, _, part in Halves(study, 0, study.domain_column).draw(1).domains()] == [3, 2]


def test_the_number_of_files_must_suit_the_method():
    with pytest.raises(InputError, match="rlcd takes one file"):
        fit(TABLES, method="rlcd")
    with pytest.raises(InputError, match="two or more files"):
        fit(TABLES[:1], method="multidomain")
    with pytest.raises(InputError, match="cannot use --env"):
        fit(TABLES, env="a1", method="multidomain")
    with pytest.raises(InputError, match="given twice"):
        fit(["a.csv", "./a.csv"])


def test_new_rows_must_be_of_one_domain():
    result, both = fit(TABLES), pd.concat(TABLES, axis=1)
    with pytest.raises(InputError, match="--domain domain1"):
        result.apply(both)
    assert causalrep.apply(result, both, domain="domain2").latents.equals(result.apply(TABLES[1]).latents)
    with pytest.raises(InputError, match="In domain2: The new rows lack 'b4'"):
        result.apply(TABLES[1].iloc[:, :3])
    with pytest.raises(InputError, match="no column of any fitted domain"):
        result.apply(np.eye(4))


def test_the_commands_on_arrays_with_the_same_column_names(tmp_path):
    def run(line):
        subprocess.run([sys.executable, "-m", "causalrep", *line.split()], cwd=tmp_path, check=True)

    for name, table in zip("ab", TABLES):
        np.save(tmp_path / name, table.to_numpy())
    run("discover a.npy b.npy --resamples 0 --out fit")
    run("apply fit b.npy --domain b --out new")
    fitted, new = (pd.read_csv(tmp_path / folder / "latents.csv") for folder in ("fit", "new"))
    np.testing.assert_allclose(new, fitted[3000:], atol=1e-4)
    assert list(pd.read_csv(tmp_path / "new/predictions.csv")) == ["a:x1", "a:x2", "a:x3", "a:x4"]
    assert "discover a.npy b.npy" in causalrep.load(tmp_path / "fit").provenance["command"]
