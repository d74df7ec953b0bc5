"""Folders that 0.1.0 wrote open whole and score the same. Only the public interface is used here."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import causalrep
from causalrep.cli import main

ARCHIVES = sorted((Path(__file__).parent / "format-1").glob("*.zip"))
RELEASED_METHODS = """rlcd gin lingam lcd lscale gscale dvae icp cdnod multidomain tdrl leap ivae gcl vae sparse-ica
ilcm content-style imsda icarl irm pooled causalvae translate"""
# Processors round single precision differently, by about 1e-6 of a value. A changed model moves it by far more.
TOLERANCE = 1e-3


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def unpacked(request, tmp_path, monkeypatch):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def read_json(path):
    return json.loads(Path(path).read_bytes())


def assert_holds(new, old, place="result.json"):
    """A later version may add keys. It drops and changes none."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), place
        for key in old:
            assert_holds(new[key], old[key], f"{place}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for k, pair in enumerate(zip(new, old)):
            assert_holds(*pair, f"{place}/{k}")
    else:
        assert new == old, place


def assert_same_table(new, old, tolerance):
    new, old = pd.read_csv(new), pd.read_csv(old)
    pd.testing.assert_frame_equal(new[old.columns], old, check_dtype=False, rtol=tolerance, atol=tolerance)


def test_every_released_method_has_a_folder():
    methods = {json.loads(zipfile.Path(file, "result/result.json").read_bytes())["method"] for file in ARCHIVES}
    assert methods == set(RELEASED_METHODS.split())
    assert methods <= causalrep.METHODS.keys()


def test_it_opens_whole(unpacked):
    saved, result = read_json("result/result.json"), causalrep.load("result")
    result.save("again")
    assert_holds(read_json("again/result.json"), {key: saved[key] for key in saved.keys() - {"format"}})
    assert {file.name for file in Path("result").iterdir()} <= {file.name for file in Path("again").iterdir()}
    for table in Path("result").glob("*.csv"):
        assert_same_table(Path("again", table.name), table, 1e-12)
    exports = [result.export(format) for format in ("dot", "graphml")]
    for text in (str(result), Path("again/report.html").read_text("utf-8"), *exports):
        assert all(latent in text for latent in saved["latents"][:3])
    assert len(result.export("csv").splitlines()) == 1 + len(saved["edges"])
    if saved["method"] == "rlcd":
        assert "=~" in result.export("lavaan")


@pytest.mark.parametrize("folder", ["result", "saved again", "copied without digests"])
def test_it_scores_as_it_did(unpacked, folder):
    if folder == "saved again":
        causalrep.load("result").save(folder)
    elif folder != "result":
        shutil.copytree("result", folder, ignore=shutil.ignore_patterns(".*"))
    commands = read_json("commands.json")
    if not commands:
        with pytest.raises(causalrep.InputError, match="nothing to score"):
            causalrep.apply(folder, "new.csv")
    for number, (command, _, *arguments) in enumerate(commands):
        run = CliRunner().invoke(main, [command, folder, *arguments, "--out", str(number)], catch_exceptions=False)
        assert run.exit_code == 0, run.output
        expected = list(Path("expected", str(number)).iterdir())
        assert expected
        for file in expected:
            made = Path(str(number), file.name)
            if file.suffix == ".npy":  # bytes, which rounding can move by one
                np.testing.assert_allclose(np.load(made).astype(int), np.load(file), atol=1)
            else:
                assert_same_table(made, file, TOLERANCE)
