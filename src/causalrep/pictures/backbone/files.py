"""A pretrained model's files, from a folder or from huggingface.co. Only JSON and safetensors are ever read."""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from causalrep.errors import InputError, import_extra
from causalrep.progress import report

CONFIG, WEIGHTS, PREPROCESSING = "config.json", "model.safetensors", "preprocessor_config.json"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
EXAMPLE = "timm/resnet18.a1_in1k"


class ModelFiles(NamedTuple):
    name: str  # on the hub, or a folder's own name: the folders above it are the user's business
    folder: Path
    config: dict[str, Any]
    revision: str | None  # on the hub

    def digest(self) -> str:
        """Of everything that decides the features."""
        whole = hashlib.sha256()
        for name in needed(self.config):
            with (self.folder / name).open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()


def is_timm(config: dict[str, Any]) -> bool:
    return "pretrained_cfg" in config


def needed(config: dict[str, Any]) -> list[str]:
    return [CONFIG, WEIGHTS] if is_timm(config) else [CONFIG, PREPROCESSING, WEIGHTS]


def find_model(name: str, revision: str | None = None) -> ModelFiles:
    folder = Path(name).expanduser()
    if folder.is_dir():
        config = _config(name, folder)
        for file in needed(config):
            if not (folder / file).is_file():
                raise _lacks(name, file)
        return ModelFiles(folder.resolve().name, folder, config, None)
    if not HUB_NAME.fullmatch(name):
        raise InputError(
            f"The backbone {name} is neither a folder nor a model's name. Give --backbone a folder with {CONFIG} and "
            f"{WEIGHTS}, or a name on huggingface.co such as {EXAMPLE}."
        )
    folder = _downloaded(name, CONFIG, revision).parent  # the hub's cache names it after the revision
    config = _config(name, folder)
    for file in needed(config)[1:]:
        _downloaded(name, file, folder.name)
    return ModelFiles(name, folder, config, folder.name)


def _config(name: str, folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_bytes()))
    except FileNotFoundError as error:
        raise _lacks(name, CONFIG) from error
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"The {CONFIG} of the backbone {name} cannot be read ({error}). Fetch it again.") from error


def _lacks(name: str, file: str) -> InputError:
    why = " Weights in other formats can run code, and are never read." * (file == WEIGHTS)
    return InputError(f"The backbone {name} has no {file}.{why} Give a model for pictures, such as {EXAMPLE}.")


def _downloaded(name: str, file: str, revision: str | None) -> Path:
    hub, errors = (import_extra(module, "backbone") for module in ("huggingface_hub", "huggingface_hub.errors"))
    report(f"Fetching {file} of {name}")
    try:
        return Path(hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the client passes on its HTTP library's errors
        causes = (error, error.__cause__)
        statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in causes}
        if file != CONFIG and statuses & {403, 404}:
            raise _lacks(name, file) from error
        if statuses & {401, 403, 404} or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"There is no folder {name}, and huggingface.co gives no model of that name: it may be misspelt, or "
                f"private. Give --backbone a name such as {EXAMPLE}, or a folder."
            ) from error
        raise InputError(
            f"The backbone {name} is not on this computer, and could not be fetched from huggingface.co "
            f"({type(error).__name__}). Connect to the network, or give --backbone a folder with the model's files."
        ) from error


def remember(folder: Path, digest: str) -> None:
    """Note for this user where a backbone is. A result gets shared, so it names a folder without saying where."""
    with suppress(OSError):  # then `recall` asks for the folder
        _note(digest).parent.mkdir(parents=True, exist_ok=True)
        _note(digest).write_bytes(os.fsencode(folder.resolve()))


def recall(name: str, digest: str) -> Path:
    """The folder in which these files were last used or, failing that, the folder of this name."""
    with suppress(OSError):
        if (folder := Path(os.fsdecode(_note(digest).read_bytes()))).is_dir():
            return folder
    if Path(name).is_dir():
        return Path(name)
    raise InputError(f"This result needs the backbone in the folder {name}. Say where that is with --backbone DIR.")


def _note(digest: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "causalrep", "backbones", digest)
