"""From pictures through a backbone to codes: its features in each quarter of the picture, on their principal axes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import ortho_group
from sklearn.utils.extmath import randomized_svd
from torch.nn.functional import adaptive_avg_pool2d

from causalrep.core.neural import Training
from causalrep.errors import InputError
from causalrep.nn.columns import MOST_AXES
from causalrep.pictures.backbone.files import EXAMPLE, ModelFiles, find_model, is_timm, recall, remember
from causalrep.pictures.backbone.resnet import TimmResNet
from causalrep.pictures.backbone.transformer import TransformersModel
from causalrep.pictures.images import Pictures
from causalrep.progress import report
from causalrep.result import Record

GRID = 2  # an average over the whole picture would forget where things are
BATCH, MOST_FOR_AXES = 16, 4000


class Features(NamedTuple):
    codes: np.ndarray  # (rows, codes)
    arrays: dict[str, np.ndarray]  # for the result's model
    identity: dict[str, Any]  # for its details


class Backbone:
    def __init__(self, files: ModelFiles, device: str = "cpu") -> None:
        self.files = files
        with self._explained():
            self.network = TimmResNet(files, device) if is_timm(files.config) else TransformersModel(files, device)

    def features(self, pictures: Pictures, rows: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(rows), BATCH):
            report(f"Running the backbone: {start:,} of {len(rows):,} pictures")
            with self._explained(), torch.no_grad():
                prepared = [self.network.prepared(pictures.original(row)) for row in rows[start : start + BATCH]]
                features = adaptive_avg_pool2d(self.network.maps(prepared), GRID).flatten(1).cpu().numpy()
                if not np.isfinite(features).all():
                    raise ValueError("its features are not finite")
            yield features

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a model of another kind, or a damaged one, raises errors of every type
            cause = " ".join(str(error).split())[:160].rstrip(".")
            raise InputError(
                f"The backbone {self.files.name} cannot be run ({type(error).__name__}: {cause}). It may be damaged, "
                f"or need code of its own, which is never run. Give a plain encoder of pictures, such as {EXAMPLE}."
            ) from error


def fit_features(pictures: Pictures, name: str, training: Training) -> Features:
    from causalrep.nn.trainer import _device

    backbone = Backbone(files := find_model(name), _device(training.device))
    rng = np.random.default_rng(training.seed)
    order = rng.permutation(len(pictures))
    sample = np.vstack(list(backbone.features(pictures, order[:MOST_FOR_AXES])))
    centre = sample.mean(0)
    axes = randomized_svd(sample - centre, min(MOST_AXES, *sample.shape), random_state=rng.integers(2**31))[2].T
    # Methods standardise their columns. After a random turn that no longer lifts the weak axes to the strong ones.
    projection = (axes @ ortho_group.rvs(axes.shape[1], random_state=rng)).astype(np.float32)
    rest = backbone.features(pictures, order[MOST_FOR_AXES:])
    codes = np.vstack([(sample - centre) @ projection, *((part - centre) @ projection for part in rest)])
    identity = {"name": files.name, "revision": files.revision, "sha256": files.digest(), "features": len(centre)}
    if files.revision is None:
        remember(files.folder, str(identity["sha256"]))
    return Features(codes[np.argsort(order)], {"backbone.centre": centre, "backbone.axes": projection}, identity)


def features_like(pictures: Pictures, fitted: Record, moved_to: str | None) -> np.ndarray:
    known = fitted.details["backbone"]
    if known["revision"] is None:
        moved_to = moved_to or str(recall(known["name"], known["sha256"]))
    files = find_model(moved_to) if moved_to else find_model(known["name"], known["revision"])
    if files.digest() != known["sha256"]:
        raise InputError(
            f"The weights or settings of the backbone {files.name} are not those that this result was fitted with. "
            "Give --backbone a folder with the earlier files, or run discover again."
        )
    if files.revision is None:
        remember(files.folder, known["sha256"])
    parts = Backbone(files).features(pictures, np.arange(len(pictures)))
    return np.vstack([(part - fitted.arrays["backbone.centre"]) @ fitted.arrays["backbone.axes"] for part in parts])
