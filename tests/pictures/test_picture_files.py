"""Pictures from files that a table names."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFile

import causalrep
from causalrep import InputError, Options
from causalrep.study import picture_files, read_study
from causalrep.study.picture_study import read_pictures_like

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
