"""Pictures from files that a table names."""

import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFile

import causalrep
from causalrep import InputError, Options
from causalrep.pictures.reading import files as picture_files
from causalrep.pictures.reading.study import read_pictures_like
from causalrep.study import read_study

# Dark at the top left, and white elsewhere.
CORNER = np.kron([[40, 255], [255, 255]], np.ones((16, 24))).astype(np.uint8)


def read(data, **options):
    return read_study(data, Options.of(options))


def table(folder, files, **columns):
    pd.DataFrame({"file": files, **columns}).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


@pytest.fixture
def three(tmp_path):
    for k in range(3):
        Image.fromarray(CORNER // (k + 1)).save(tmp_path / f"{k}.png")
    return ["0.png", "1.png", "2.png"]


def test_every_kind_of_file_shows_the_same_picture(tmp_path, monkeypatch):
    grey, turned = Image.fromarray(CORNER), Image.Exif()
    turned[0x0112] = 6
    (folder := tmp_path / "my pictures").mkdir()
    grey.save(folder / "grey.PNG")
    grey.convert("RGB").resize((480, 320), Image.Resampling.NEAREST).save(folder / "large.JPG")
    grey.resize((20, 60), Image.Resampling.NEAREST).save(folder / "tall.png")
    grey.convert("CMYK").save(folder / "print.jpeg")
    grey.convert("RGB").quantize(2).save(folder / "palette.png")
    Image.fromarray(CORNER.astype(np.uint16) * 257).save(folder / "deep.png")
    Image.fromarray(np.dstack([0 * CORNER + 40] * 3 + [np.uint8(255) * (CORNER < 255)])).save(folder / "veiled.png")
    for ending in ("jpg", "png", "tif"):
        grey.rotate(90, expand=True).save(folder / f"turned.{ending}", exif=turned)
    files = ["my pictures" + "/\\"[k % 2] + path.name for k, path in enumerate(sorted(folder.iterdir()))]
    decoded, load = [], ImageFile.ImageFile.load
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: decoded.append(bool(self.tile)) or load(self))
    study = read(table(tmp_path, files))
    assert study.pictures.shape == (32, 48, 3) and list(study.design["file"]) == files
    assert np.abs(study.pictures[:] - CORNER[..., None].astype(int)).mean((1, 2, 3)).max() < 3
    assert sum(decoded) <= len(files) and "stretches 1 of them" in study.notes[0]


def test_twelve_bits_in_sixteen_fill_the_range_and_new_files_keep_that_scale(tmp_path):
    for name, top in [("a.png", 4095), ("dim.png", 819)]:
        Image.fromarray(np.rint(CORNER / 255 * top).astype(np.uint16)).save(tmp_path / name)
    pictures = read(table(tmp_path, ["a.png"])).pictures
    assert np.array_equal(pictures[0][..., 0], CORNER) and np.array_equal(pictures.original(0), CORNER)
    assert read_pictures_like(tmp_path / "dim.png", pictures.format, Options()).pictures[0].max() == 51


def write_png(path, values):
    """With 16 bits, which Pillow writes only for grey."""
    height, width, channels = values.shape
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND": b"",
    }
    parts = (struct.pack(">I", len(x)) + tag + x + struct.pack(">I", zlib.crc32(tag + x)) for tag, x in chunks.items())
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


def write_tiff(path, values, compress=False):
    height, width, channels = values.shape
    pixels = zlib.compress(values.tobytes()) if compress else values.tobytes()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if compress else 1, 262: 1 + (channels > 1)}
    tags |= {273: 8, 277: channels, 278: height, 279: len(pixels), 339: 1 + (values.dtype.kind == "i")}
    order, mark = (">", b"MM") if values.dtype.byteorder == ">" else ("<", b"II")
    entries = b"".join(struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack(f"{order}H", len(tags)) + entries + bytes(4)
    path.write_bytes(struct.pack(f"{order}2sHI", mark, 42, 8 + len(pixels)) + pixels + directory)


@pytest.mark.parametrize(
    ("kind", "channels", "dtype", "black", "white"),
    [
        *(("png", channels, "u2", 0, 4095) for channels in (2, 3, 4)),
        ("png", 1, "u2", 0, 255),
        ("tiff", 3, "u2", 0, 4095),
        ("zipped", 3, "u2", 0, 1023),
        ("tiff", 1, "i2", -1024, 3000),
        ("zipped", 1, "i2", -20, 235),
        ("zipped", 1, ">i2", -1024, 3000),
        ("tiff", 1, "i1", -128, 127),
        ("tiff", 1, "u4", 0, 4e9),
    ],
)
def test_deep_and_signed_pictures_keep_their_values(tmp_path, kind, channels, dtype, black, white):
    intensities = np.random.default_rng(0).integers(0, 256, (8, 12, 3 if channels > 2 else 1))
    intensities[0, :2] = [[0], [255]]
    values = np.rint(black + intensities / 255 * (white - black)).astype(dtype)
    if channels in (2, 4):
        values, intensities[-1] = np.dstack([values, np.full((8, 12), 65535, dtype)]), 255
        values[-1, :, -1] = 0
    path = tmp_path / ("a.png" if kind == "png" else "a.tif")
    write_png(path, values) if kind == "png" else write_tiff(path, values, compress=kind == "zipped")
    for data in [[path], *[values[None]] * (channels != 2)]:
        pictures = read(data).pictures
        assert (pictures.format.black, pictures.format.white) == (black, white)
        assert (pictures[0] == intensities).all() and (np.atleast_3d(pictures.original(0)) == intensities).all()
        assert (read_pictures_like(data, pictures.format, Options()).pictures[0] == intensities).all()


def test_negative_values_are_not_clipped_to_the_scale_of_bytes(tmp_path, three):
    write_tiff(tmp_path / "ct.tif", CORNER[..., None].astype("i2") - 100)
    with pytest.raises(InputError, match="negative values"):
        read(table(tmp_path, [*three, "ct.tif"]))


def test_a_folder_or_a_list_of_files_needs_no_table(tmp_path):
    for name in ("cat/1.png", "dog/1.png", "dog/._1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(CORNER).save(tmp_path / name)
    assert read(tmp_path, env="folder").design.to_numpy().tolist() == [["cat/1.png", "cat"], ["dog/1.png", "dog"]]
    assert read([tmp_path / "cat/1.png"] * 30).rows == 30


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("gone.png", r"no file gone.png \(column 'file', row 4, line 5\)"),
        ("", "names no picture in row 4"),
        ("text.png", r"text.png \(row 4, line 5\) cannot be read: it is not a PNG"),
        ("cut.png", r"cut.png \(row 4, line 5\) cannot be read"),
        ("~nobody-at-all/" + "x" * 300 + ".png", "There is no file"),
    ],
)
def test_a_bad_file_is_named_with_its_row(tmp_path, three, cell, message):
    (tmp_path / "text.png").write_text("no picture")
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:60])
    with pytest.raises(InputError, match=message):
        causalrep.discover(table(tmp_path, [*three, cell], t=range(4)))


def test_a_huge_picture_is_refused_by_its_header(tmp_path, three, monkeypatch):
    monkeypatch.setattr(picture_files, "MOST_PIXELS", 1000)
    monkeypatch.setattr(picture_files, "on_disk", None)
    with pytest.raises(InputError, match="more than 1,000 pixels"):
        read(table(tmp_path, three))


def test_beside_numbers_the_pictures_are_measured_unless_their_paths_are_ids(tmp_path, three):
    path = table(tmp_path, three, a=[0.5, 1.7, 0.1], b=[2.5, 1.1, 3.9])
    study = read(path, aux="a")
    assert not study.columns and list(study.left_out) == ["b"] and "--id file" in study.notes[-1]
    for options in ({"id": "file"}, {"exclude": "file"}, {"columns": "a,b"}):
        assert read(path, **options).names == ["a", "b"]
    assert read(path, id="file", labels="a,b").pictures is not None
    with pytest.raises(InputError, match="pictures or columns, not both"):
        read(path, columns="file,a")
    with pytest.raises(InputError, match="Choose it with --columns"):
        read(table(tmp_path, three, mask=three))
    assert read(path, columns="mask").pictures.format.source == "mask"
