"""A folder that is not what `discover` wrote gives a message: never another fit's scores, and never a traceback."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from models import COLLIDER, fit, sample

import causalrep
from causalrep import InputError
from causalrep.cli import main

MANIFEST = ".causalrep.json"


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    place = tmp_path_factory.mktemp("fits")
    sample(COLLIDER, 5).to_csv(place / "new.csv", index=False)
    for name, rows in (("ours", slice(500)), ("other", slice(500, None))):
        fit(sample(COLLIDER, 1000)[rows]).save(place / name)
    return place


@pytest.fixture
def folder(fits, tmp_path):
    return Path(shutil.copytree(fits / "ours", tmp_path / "result"))


def runs(folder, data):
    """Of every command that opens a result, but those that only one method has."""
    commands = [
        ["apply", folder, data, "--out", f"{folder}-scored"],
        ["whatif", folder, data, "--set", "L1=1", "--out", f"{folder}-after"],
        *(["export", folder, "--to", format] for format in ("dot", "graphml", "csv", "lavaan")),
        ["plan", folder],
        ["rename", folder, "L1=Calm"],
    ]
    return [CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False) for command in commands]


@pytest.mark.parametrize("name", ["model.safetensors", "result.json"])
def test_another_fits_file_is_refused_by_every_command(fits, folder, name):
    shutil.copy(fits / "other" / name, folder)
    assert all(run.exit_code == 2 and f"{name} is not the file" in run.output for run in runs(folder, fits / "new.csv"))
    (folder / MANIFEST).unlink()
    with pytest.raises(InputError, match=r"model\.safetensors is not the file"):
        causalrep.load(folder)


def test_a_changed_table_is_refused_only_where_it_is_read(fits, folder):
    shutil.copy(fits / "other/latents.csv", folder)
    with pytest.raises(InputError, match=r"latents\.csv is not the file"):
        causalrep.load(folder)
    assert len(causalrep.apply(folder, fits / "new.csv").latents) == 5


@pytest.mark.parametrize("change", ["line endings", "layout", "no manifest", "no rows", "own report"])
def test_harmless_changes_do_not_matter(fits, folder, change):
    if change == "line endings":
        for file in [*folder.glob("*.csv"), *folder.glob("*.json")]:
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    elif change == "layout":
        (folder / "result.json").write_text(json.dumps(json.loads((folder / "result.json").read_text()), indent=4))
    elif change == "own report":
        (folder / "report.html").write_text("mine")
    for name in {"no manifest": [MANIFEST], "no rows": ["latents.csv", "rows.csv"]}.get(change, []):
        (folder / name).unlink()
    scores = [causalrep.load(place).apply(fits / "new.csv").latents for place in (folder, fits / "ours")]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("name", ["result.json", "model.safetensors", "latents.csv", MANIFEST])
@pytest.mark.parametrize("content", [b"", b"[]", b'{"files": 3}', b"\xff\x00"])
def test_a_damaged_file_is_refused(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        causalrep.load(folder)


@given(data=st.data(), junk=st.sampled_from([..., None, "text", -1, 2.5, [], ["x"], {}, {"x": [1]}]))
def test_no_edit_of_a_folder_without_digests_gives_a_traceback(fits, tmp_path_factory, data, junk):
    folder = Path(shutil.copytree(fits / "ours", tmp_path_factory.mktemp("edited") / "result"))
    (folder / MANIFEST).unlink()
    holder = saved = json.loads((folder / "result.json").read_text())
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = junk
    if junk is ...:
        del holder[key]
    (folder / "result.json").write_text(json.dumps(saved))
    assert {run.exit_code for run in runs(folder, fits / "new.csv")} <= {0, 2}
