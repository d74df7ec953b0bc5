"""Pictures from arrays: every layout and scale gives the same bytes."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from causalrep import InputError, Options
from causalrep.pictures.reading.study import read_pictures_like
from causalrep.study import read_study

BYTES = np.random.default_rng(0).integers(0, 256, (6, 8, 10, 3), np.uint8)
SCALES = {
    "bytes": lambda x: x,
    "integers": lambda x: x.astype(int),
    "16 bits": lambda x: x.astype(">u2") * 257,
    "12 bits": lambda x: np.rint(x / 255 * 4095).astype(np.uint16),
    "intensities": lambda x: (x / 255).astype(np.float16),
    "signed": lambda x: x / 127.5 - 1,
    "floats to 255": lambda x: x.astype(np.float32),
    "standardised": lambda x: (x - 110.0) / 50,
    "faint": lambda x: x / 1e5,
}


def read(data, **options):
    return read_study(data, Options.of(options))


def read_like(data, fitted):
    return read_pictures_like(data, read(fitted).pictures.format, Options()).pictures[:]


@given(st.sampled_from(sorted(SCALES)), st.sampled_from(["first", "last", "grey"]), st.integers(5, 20))
def test_every_scale_and_layout_gives_the_same_bytes(scale, layout, side):
    truth = np.random.default_rng(side).integers(0, 256, (6, side, 9, 1 if layout == "grey" else 3), np.uint8)
    truth[0, 0, :2, 0] = 0, 255
    array = {"first": truth.transpose(0, 3, 1, 2), "last": truth, "grey": truth[..., 0]}[layout]
    assert np.array_equal(read(SCALES[scale](array)).pictures[:], truth)


def test_masks_are_black_and_white_and_what_is_transparent_is_white():
    mask = BYTES[..., :1] > 128
    for array in (mask, mask.astype(np.uint8)):
        assert np.array_equal(read(array).pictures[:], 255 * mask)
    veiled = np.concatenate([BYTES, 255 * mask.astype(np.uint8)], -1)
    assert np.array_equal(read(veiled).pictures[:], np.where(mask, BYTES, 255))


@pytest.mark.parametrize("scale", SCALES)
def test_a_dark_new_picture_keeps_the_scale_of_the_fit(scale):
    dark = BYTES[:1] // 16
    assert np.array_equal(read_like(SCALES[scale](dark), SCALES[scale](BYTES)), dark)


def test_new_pictures_take_the_fitted_size_and_colours_and_another_scale_is_refused():
    assert np.array_equal(read_like(np.full((1, 30, 30), 7, np.uint8), BYTES / 255), np.full((1, 8, 10, 3), 7))
    for new, fitted in [(BYTES * 1.0, BYTES / 255), (BYTES / 255, BYTES)]:
        with pytest.raises(InputError, match="Bring them to that scale"):
            read_like(new, fitted)
    with pytest.raises(InputError, match="even for one picture"):
        read_like(BYTES[0, ..., 0], BYTES)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((5, 4, 20, 4)), "first or last"),
        (np.zeros((5, 10, 20, 20)), "add a last axis"),
        (np.zeros((20, 20, 3)), "even for one picture"),
        (np.zeros((0, 8, 8)), "not that of pictures"),
        (np.zeros((2, 8, 8), complex), "complex"),
        (np.where(np.arange(6)[:, None, None] == 4, np.nan, BYTES[..., 0]), "Picture 5 "),
        (np.broadcast_to(0, (500_001, 8, 8)), "limit is 500,000"),
        (np.broadcast_to(0, (2, 8000, 8000)), "limit is 50,000,000"),
        ({"images": BYTES, "t": [1, 2]}, "'t' has the shape"),
        ({"images": BYTES, "masks": BYTES}, "Name one with --array"),
    ],
)
def test_what_is_no_stack_of_pictures_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        read(array)


@pytest.mark.parametrize("order", "CF")
def test_an_npz_has_its_design_beside_the_pictures(tmp_path, order):
    u = np.arange(12.0).reshape(6, 2)
    np.savez_compressed(tmp_path / "d.npz", x=np.asarray(BYTES, order=order), site=list("aabbcc"), u=u, age=u[:, 0])
    study = read(tmp_path / "d.npz", env="site", labels="u*")
    assert np.array_equal(study.pictures[:], BYTES) and np.array_equal(study.design[["u1", "u2"]], u)
    assert list(study.design["site"]) == list("aabbcc") and list(study.left_out) == ["age"]
    assert read(tmp_path / "d.npz", array="u").pictures is None


def test_clips_become_rows_with_a_clip_and_a_frame():
    study = read({"v": BYTES.reshape(2, 3, 8, 10, 3), "site": ["a", "b"]}, time="frame", series="clip", env="site")
    assert np.array_equal(study.pictures[:], BYTES)
    assert study.design.to_dict("list") == {"clip": [1, 1, 1, 2, 2, 2], "frame": [1, 2, 3] * 2, "site": [*"aaabbb"]}


@pytest.mark.parametrize("name", ["d.npy", "d.npz"])
def test_a_large_file_is_never_held_in_memory(tmp_path, name):
    large = np.broadcast_to(np.arange(20, dtype=np.uint8)[:, None, None], (20, 1500, 2000))
    (np.save if name == "d.npy" else np.savez)(tmp_path / name, large)
    tracemalloc.start()
    pictures = read(tmp_path / name).pictures
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.size / 4 and pictures.shape == (48, 64, 1)
    assert np.array_equal(pictures[:], large[:, :48, :64, None]) and pictures.original(3).size == (2000, 1500)
