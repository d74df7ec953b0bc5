"""A model for pictures in the format of the package `transformers`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from causalrep.errors import InputError, import_extra
from causalrep.pictures.backbone.files import EXAMPLE, ModelFiles

MOST_OBLONG = 8  # a processor enlarges the short side, and a strip would become huge


class TransformersModel:
    def __init__(self, files: ModelFiles, device: str) -> None:
        transformers = import_extra("transformers", "backbone")
        safely = {"local_files_only": True, "trust_remote_code": False}
        with _quiet(transformers):
            self.processor = transformers.AutoImageProcessor.from_pretrained(files.folder, **safely)
            # Left to the model's configuration, the attention could be a kernel that is downloaded and run.
            model, loading = transformers.AutoModel.from_pretrained(
                files.folder, use_safetensors=True, attn_implementation="eager", output_loading_info=True, **safely
            )
        missing = [key for key in loading["missing_keys"] if "pooler" not in key and "num_batches" not in key]
        if missing:
            raise InputError(f"The backbone {files.name} lacks weights, such as {min(missing)}. Fetch it again.")
        if model.main_input_name != "pixel_values" or model.config.is_encoder_decoder:
            raise InputError(f"The backbone {files.name} is no plain encoder of pictures. Give one, such as {EXAMPLE}.")
        if model.config.model_type == "vit_mae":
            model.embeddings.random_masking = _unmasked
        self.model, self.device = model.float().eval().to(device), device

    def prepared(self, image: Image.Image) -> np.ndarray:
        kept = tuple(min(side, MOST_OBLONG * min(image.size)) for side in image.size)
        image = image.convert("RGB") if kept == image.size else image.convert("RGB").resize((kept[0], kept[1]))
        return np.asarray(self.processor(image, input_data_format="channels_last")["pixel_values"][0], np.float32)

    def maps(self, prepared: Sequence[np.ndarray]) -> Tensor:
        """(pictures, features, height, width). A transformer's last tokens are its patches."""
        state = self.model(pixel_values=torch.tensor(np.stack(prepared), device=self.device)).last_hidden_state
        if state.ndim == 4:
            return state
        side = math.isqrt(state.shape[1])
        return state[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side))


def _unmasked(patches: Tensor, noise: Tensor | None = None) -> tuple[Tensor, None, None]:
    """A masked autoencoder hides patches even in evaluation, and at a mask ratio of 0 it still shuffles them."""
    return patches, None, None


@contextmanager
def _quiet(transformers: ModuleType) -> Iterator[None]:
    """Without its report on the classifier's weights, which are meant to go unused."""
    logging = transformers.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
