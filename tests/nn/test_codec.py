import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from causalrep import InputError
from causalrep.core.neural import Training
from causalrep.nn.trainer import Objective, Schedule, held_out_mask, train
from causalrep.pictures.codec import codec
from causalrep.pictures.codec.codec import Codec, code_axes, fit_codec
from causalrep.pictures.codec.compression import Compression, Network
from causalrep.pictures.codec.networks import FEATURES
from causalrep.simulate.scenes.drawing import Canvas


class OnDisk:
    """Gives rows only when asked, and remembers which."""

    def __init__(self, array):
        self.array, self.shape, self.asked = array, array.shape[1:], []

    def __len__(self):
        return len(self.array)

    def __getitem__(self, rows):
        self.asked.append(rows)
        return self.array[rows]


@pytest.fixture(scope="module")
def dot():
    z, canvas = np.random.default_rng(0).uniform(0.2, 0.8, (600, 2)), Canvas(600, 10)
    canvas.disc(z, 0.15, (1, 0.5, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codec, "STEPS", 400)
        return canvas.pixels(), z, fit_codec(OnDisk(canvas.pixels()), Training(jobs=1))


def test_the_codes_are_a_flat_map_of_a_moving_dot(dot):
    pictures, z, fitted = dot
    codes, z = fitted.encode(pictures), z - z.mean(0)
    assert (z - codes @ np.linalg.lstsq(codes, z)[0]).var() < 0.01 * z.var()
    variances = np.linalg.eigvalsh(np.cov(codes.T))
    assert variances[-2:].sum() > 0.95 * variances.sum()


def test_pictures_come_back_after_saving(dot):
    pictures, _, fitted = dot
    loaded = Codec.of(fitted.arrays())
    np.testing.assert_array_equal(loaded.encode(pictures), fitted.encode(pictures))
    assert ((loaded.decode(loaded.encode(pictures)) - pictures / 255) ** 2).mean() < 0.1 * (pictures / 255).var(
        0
    ).mean()


def test_pictures_that_are_all_alike_are_refused():
    with pytest.raises(InputError, match="all the same"):
        fit_codec(OnDisk(np.full((300, 8, 8, 1), 7, np.uint8)), Training())


@given(st.integers(1, 64), st.integers(1, 64), st.sampled_from([1, 3]))
def test_any_working_size_is_drawn_at_that_size(height, width, channels):
    network, intensities = Network(height, width, channels), torch.rand(1, height, width, channels)
    assert network.decode(network.encode(intensities)).shape == intensities.shape


@given(st.integers(1, 12), st.integers(1, 12))
def test_codes_keep_the_audible_directions_and_their_shape(audible, fewest):
    rng = np.random.default_rng(audible)
    signals = rng.normal(size=(400, FEATURES)) * np.append(rng.uniform(2, 50, audible), [0.1] * (FEATURES - audible))
    axes = code_axes(signals, fewest, rng)
    np.testing.assert_allclose((signals @ axes).std(0, ddof=1), np.ones(max(audible, fewest)), rtol=1e-5)
    np.testing.assert_allclose(axes.T @ axes / (axes[:, 0] ** 2).sum(), np.eye(axes.shape[1]), atol=1e-8)


def test_the_price_has_the_gradient_of_the_channels_capacity():
    torch.manual_seed(0)
    objective, signals = (
        Compression(torch.rand(4, 4, 4, 1), 1.0, 1).eval(),
        torch.randn(99, FEATURES, requires_grad=True),
    )
    covariance = torch.cov(signals.T, correction=0) + torch.eye(FEATURES)
    objective.covariance = covariance.detach()
    ours, exact = objective._capacity(signals).mean(), covariance.logdet() / 2
    torch.testing.assert_close(ours, exact)
    torch.testing.assert_close(*(torch.autograd.grad(value, signals)[0] for value in (ours, exact)))


class Mean(Objective):
    def __init__(self):
        super().__init__()
        self.mean = torch.nn.Parameter(torch.zeros(2))

    def forward(self, x):
        return (x - self.mean).square().sum(1)


def test_examples_on_disk_are_read_by_the_batch_and_train_alike(tmp_path):
    x = np.random.default_rng(0).normal(1, 1, (1000, 2)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    lazy, held_out = OnDisk(x), held_out_mask(len(x), 0)
    schedule = Schedule(steps=30, batch=16, most_judged=40)
    means = [
        train(lambda _: Mean(), [part], held_out, schedule, Training(jobs=1))[0].objective.mean.tolist()
        for part in (x, lazy, np.load(tmp_path / "x.npy", mmap_mode="r"))
    ]
    assert means[0] == means[1] == means[2] != [0, 0]
    *fitted, judged = lazy.asked
    assert [len(rows) for rows in fitted] == [16] * 30 and not held_out[np.concatenate(fitted)].any()
    assert len(judged) <= 40 and held_out[judged].all()
