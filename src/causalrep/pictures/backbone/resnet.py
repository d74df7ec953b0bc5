"""timm's plain ResNets (He et al. 2016), run straight from their weights, since timm itself needs torchvision."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import batch_norm, conv2d, max_pool2d

from causalrep.errors import InputError
from causalrep.pictures.backbone.files import WEIGHTS, ModelFiles

# A suffix, as in resnet50d, marks another stem or shortcut.
PLAIN = re.compile(r"resnet(18|26|34|50|101|152)")


class TimmResNet:
    def __init__(self, files: ModelFiles, device: str) -> None:
        if not PLAIN.fullmatch(str(architecture := files.config.get("architecture"))):
            raise InputError(
                f"The backbone {files.name} is a {architecture}, and of timm's models only resnet18 to resnet152 can "
                "be used. Give one of those, or a model for transformers such as facebook/dinov2-small."
            )
        weights = safetensors.torch.load_file(files.folder / WEIGHTS, device)
        self.weights, self.device = {name: value.float() for name, value in weights.items()}, device
        self.blocks = sorted({(int(m[1]), int(m[2])) for name in weights if (m := re.match(r"layer(\d)\.(\d+)", name))})
        self.preprocessing = files.config["pretrained_cfg"]

    def prepared(self, image: Image.Image) -> np.ndarray:
        """(3, side, side): the middle of the picture, as the model's configuration asks."""
        given = self.preprocessing
        side, kept = given["input_size"][-1], min(image.size) * given.get("crop_pct", 0.875)
        left, top = (image.width - kept) / 2, (image.height - kept) / 2
        resampling = Image.Resampling[given.get("interpolation", "bicubic").upper()]
        middle = image.convert("RGB").resize((side, side), resampling, (left, top, left + kept, top + kept))
        return ((np.asarray(middle) / 255 - given["mean"]) / given["std"]).astype(np.float32).transpose(2, 0, 1)

    def maps(self, prepared: Sequence[np.ndarray]) -> Tensor:
        """(pictures, features, height, width)."""
        x = torch.tensor(np.stack(prepared), device=self.device).contiguous(memory_format=torch.channels_last)
        x = max_pool2d(self._layer(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for stage, number in self.blocks:
            x = self._block(x, f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1)
        return x

    def _block(self, x: Tensor, name: str, stride: int) -> Tensor:
        strides, inner = [1, stride, 1] if f"{name}.conv3.weight" in self.weights else [stride, 1], x
        for k, own in enumerate(strides, 1):
            inner = self._layer(inner if k == 1 else inner.relu_(), f"{name}.conv{k}", f"{name}.bn{k}", own)
        if f"{name}.downsample.0.weight" in self.weights:
            x = self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + inner).relu_()

    def _layer(self, x: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        kernel = self.weights[f"{convolution}.weight"]
        mean, variance, scale, shift = (
            self.weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        return batch_norm(conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), mean, variance, scale, shift)
