import json

import pandas as pd
from click.testing import CliRunner
from models import COLLIDER, sample

from causalrep import METHODS
from causalrep.cli import main


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_discover_prints_a_summary_and_writes_the_files(tmp_path):
    table = sample(COLLIDER).rename(columns={"a1": "[bold]a1"}).assign(person=[f"{k:05}" for k in range(2000)])
    table.to_csv(tmp_path / "data.csv", index=False)
    done = run("discover", tmp_path / "data.csv", "--id", "person", "--out", tmp_path / "out")
    assert done.exit_code == 0
    assert "Found 3 hidden variables and 2 links" in done.stdout
    assert "[bold]a1" in done.stdout
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert (result["format"], result["method"], result["identifiability"]["level"]) == (1, "rlcd", "full")
    assert {"from", "to", "directed", "kind", "weight", "lag", "stability"} <= set(result["edges"][0])
    assert list(pd.read_csv(tmp_path / "out/latents.csv").columns) == result["latents"]
    assert pd.read_csv(tmp_path / "out/rows.csv", dtype=str)["person"].tolist() == table["person"].tolist()


def test_bad_input_exits_with_two_and_a_message(tmp_path):
    sample(COLLIDER, 50).to_csv(tmp_path / "data.csv", index=False)
    done = run("discover", tmp_path / "data.csv", "--columns", "A*", "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "'A*' matches no column" in done.stderr
    assert not (tmp_path / "out").exists()


def test_methods_and_examples_are_listed():
    assert all(name in run("methods").stdout for name in METHODS)
    assert "bfi" in run("example").stdout
    assert "seen only through other hidden variables" in run("example", "hierarchy").stdout
