"""timm's plain ResNets (He et al. 2016), loaded into that of `transformers`, since timm itself needs torchvision."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor

from causalrep.errors import InputError, import_extra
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
        transformers = import_extra("transformers", "backbone")
        weights = safetensors.torch.load_file(files.folder / WEIGHTS)
        is_bottleneck = "layer1.0.conv3.weight" in weights
        depths = Counter(name.split(".")[0] for name in sorted(weights) if name.endswith(".conv2.weight"))
        config = transformers.ResNetConfig(
            embedding_size=len(weights["conv1.weight"]),
            hidden_sizes=[len(weights[f"{stage}.0.conv{2 + is_bottleneck}.weight"]) for stage in depths],
            depths=list(depths.values()),
            layer_type="bottleneck" if is_bottleneck else "basic",
        )
        with torch.device("meta"):  # no random weights are drawn
            model = transformers.ResNetModel(config)
        names = [name for name in model.state_dict() if "num_batches" not in name]
        model.load_state_dict({name: weights[_in_timm(name)].float() for name in names}, assign=True)
        self.model, self.device = model.eval().to(device), device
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
        return self.model(x).last_hidden_state


def _in_timm(name: str) -> str:
    """
    >>> _in_timm("encoder.stages.0.layers.1.layer.0.normalization.bias")
    'layer1.1.bn1.bias'
    """
    name = name.replace("embedder.embedder", "layer.0")
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda found: f"layer{int(found[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.convolution", lambda found: f"conv{int(found[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.normalization", lambda found: f"bn{int(found[1]) + 1}", name)
    return name.replace("shortcut.convolution", "downsample.0").replace("shortcut.normalization", "downsample.1")
