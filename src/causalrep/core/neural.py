"""What every neural method declares, and the settings that it hands to the trainer. Neither needs torch."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from causalrep.core.method import LATENTS, Method
from causalrep.errors import InputError, import_extra
from causalrep.settings import setting

if TYPE_CHECKING:
    from causalrep.study import Study


@dataclass(frozen=True, kw_only=True)
class Training:
    """How networks are trained. None leaves a choice to the method or to the data."""

    latents: int | None = None
    steps: int | None = None
    batch_size: int | None = None
    device: str | None = None
    restarts: int = 2  # trained to the end: the best, and those that it is compared with
    seed: int = 0
    jobs: int | None = None


def _device(value: object) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name := str(value).lower()):
        raise InputError(f"--device is cpu or cuda, not {value!r}.")
    return name


class NeuralMethod(Method):
    """A method that trains networks. It also takes pictures, and its restarts take the place of resampled halves."""

    takes_pictures = True

    latents: int | None = LATENTS()
    steps: int | None = setting(None, "Training steps of a neural method. Default: its own.", kind=int, least=1)
    batch_size: int | None = setting(None, "Examples in a training step. Default: its own.", kind=int, least=2)
    device: str | None = setting(
        None, "Where a neural method trains. Default: cpu.", kind=str, metavar="cpu|cuda", parse=_device
    )

    @property
    def training(self) -> Training:
        """The settings that the trainer reads."""
        return Training(
            latents=self.latents,
            steps=self.steps,
            batch_size=self.batch_size,
            device=self.device,
            restarts=1 + (1 if self.resamples is None else self.resamples),
            seed=self.seed,
            jobs=self.jobs,
        )

    def prepare(self) -> None:
        import_extra("torch", "neural")

    def halves(self, study: Study) -> int:
        return 0
