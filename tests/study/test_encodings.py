import pandas as pd
import pytest

from causalrep import InputError, encodings, limits
from causalrep.options import Options
from causalrep.study import read_like, read_study


def save(tmp_path, name, encoding):
    (path := tmp_path / "data.csv").write_text(f"{name};b\n" + "1;2\n2;3\n3;4\n" * 10, encoding=encoding)
    return path


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["Größe", "Qualité", "income £", "año", "prix €", "Température °C", "µg/m³", "Désî"])
def test_western_names_need_no_option(tmp_path, name, encoding):
    assert read_study(save(tmp_path, name, encoding), Options()).names == [name, "b"]


@pytest.mark.parametrize(("name", "encoding"), [("возраст", "cp1251"), ("年齢", "shift_jis"), ("łąka", "utf-16-le")])
def test_another_encoding_is_named(tmp_path, name, encoding):
    path, options = save(tmp_path, name, encoding), Options.of({"encoding": encoding})
    study = read_study(path, options)
    assert study.names == read_like(path, study.columns, [], options).names == [name, "b"]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        (None, "--encoding cp1251"),
        ("utf-8", "no text in the encoding utf-8"),
        ("klingon", "not known"),
        ("hex", "not known"),
    ],
)
def test_a_wrong_encoding_is_refused(tmp_path, encoding, message):
    with pytest.raises(InputError, match=message):
        read_study(save(tmp_path, "возраст_участника", "cp1251"), Options.of({"encoding": encoding}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("piece", [2000, 2004, 2008])
def test_a_long_file_may_show_its_encoding_late(tmp_path, monkeypatch, encoding, piece):
    monkeypatch.setattr(encodings, "PIECE_BYTES", piece)
    monkeypatch.setattr(limits, "HELD_BYTES", 1000)
    frame = pd.DataFrame({"x": [k * k / 7 for k in range(1000)], "site": ["Bern"] * 500 + ["Genève"] * 500})
    frame.to_csv(path := tmp_path / "data.csv", index=False, encoding=encoding)
    assert read_study(path, Options(env="site")).design["site"].tolist() == frame["site"].tolist()
