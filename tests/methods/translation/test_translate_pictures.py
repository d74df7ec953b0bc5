"""`translate` on tiny pictures: a spot at a random place, red in one domain and blue in the other."""

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import causalrep
from causalrep import InputError
from causalrep.cli import main
from causalrep.estimators import Translate
from causalrep.methods.translation.networks import Encoder, Generator
from causalrep.methods.translation.objective import MaskedMaps

COLOURS = {"red": [255, 60, 0], "blue": [0, 60, 255]}


def spots(domain, seed, count=100):
    places = np.random.default_rng(seed).uniform(1.5, 5.5, (count, 2, 1, 1))
    intensities = np.exp(-np.square(np.indices((8, 8)) - places).sum(1) / 4)
    return (intensities[..., None] * COLOURS[domain]).astype(np.uint8)


@pytest.fixture(scope="module")
def model(quick_training):
    pictures = np.concatenate([spots("red", 0, 300), spots("blue", 1, 300)])
    with quick_training(0.15):
        return Translate(latents=4, sparsity=1, jobs=1).fit(pictures, np.repeat(["red", "blue"], 300))


def test_a_spot_keeps_its_place_and_takes_the_other_colour(model):
    given, partner = spots("red", 2), spots("blue", 2).astype(float)
    assert np.square(model.translate(given, "blue") - partner).mean() < 0.05 * np.square(given - partner).mean()
    assert 1 <= len(model.result_.blocks["changing"]) <= 2
    assert model.result_.check("target_domain").status == "pass"


def test_the_source_is_inferred_and_the_invariant_latents_ignore_it(model):
    pictures = np.concatenate([spots("red", 2), spots("blue", 2)])
    assert list(causalrep.translate(model.result_, pictures, "red").rows["from"]) == ["red"] * 100 + ["blue"] * 100
    red, blue = model.result_.apply(pictures).latents[model.result_.blocks["invariant"]].to_numpy().reshape(2, 100, -1)
    assert np.square(red - blue).mean() < 0.2 * red.var(0).mean()


def test_the_command_translates_and_draws_from_a_saved_result(model, tmp_path):
    model.result_.save(tmp_path / "fit")
    assert "Matched tuples" in (tmp_path / "fit" / "report.html").read_text()
    np.save(tmp_path / "new.npy", spots("red", 2))
    command = ["translate", f"{tmp_path}/fit", "--out", f"{tmp_path}/out"]
    assert CliRunner().invoke(main, [*command, f"{tmp_path}/new.npy", "--to", "blue"]).exit_code == 0
    np.testing.assert_allclose(np.load(tmp_path / "out/pictures.npy"), model.translate(spots("red", 2), "blue"), atol=1)
    assert CliRunner().invoke(main, [*command, "--draw", "40"]).exit_code == 0
    assert list(pd.read_csv(tmp_path / "out/rows.csv")["env"][:2]) == ["blue", "red"]
    drawn = np.load(tmp_path / "out/pictures.npy").reshape(40, 2, 64, 3)
    assert np.corrcoef(drawn[:, 0, :, 2].ravel(), drawn[:, 1, :, 0].ravel())[0, 1] > 0.9
    assert (tmp_path / "out/sheet.png").exists()


def test_a_backbone_is_refused_since_it_cannot_draw():
    with pytest.raises(InputError, match="cannot use --backbone"):
        causalrep.discover(
            {"images": spots("red", 0), "d": np.arange(100) % 2}, env="d", method="translate", backbone="x"
        )


@given(st.integers(0, 1000))
def test_the_maps_rise_and_leave_masked_components_alone(seed):
    torch.manual_seed(seed)
    maps, noise = MaskedMaps(2, 6).requires_grad_(False), torch.linspace(-3, 3, 9)[:, None].expand(-1, 6)
    for weights in maps.parameters():
        weights.normal_()
    z = maps(noise, torch.ones(9, dtype=torch.long))
    assert (z.diff(dim=0) > 0).all()
    assert torch.equal(z[:, maps.mask == 0], noise[:, maps.mask == 0])


@pytest.mark.parametrize("shape", [(1, 64, 1), (13, 9, 3), (48, 64, 3)])
def test_the_networks_take_any_size(shape):
    assert Generator(shape, 3)(Encoder(shape, 3)(torch.rand(2, *shape))).shape == (2, *shape)
