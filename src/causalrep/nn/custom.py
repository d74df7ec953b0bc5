"""A user's own encoder: its Jacobian, and how a result finds its code again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from causalrep.errors import InputError

Builder = Callable[[int], nn.Module]

# Two runs of one network agree to this in single precision, on any processor.
ROUNDING = 1e-4
PROBED_ROWS = 16

# A result never names code to import or call. It is matched to these, or to a subclass of `nn.Module`.
_used: list[Builder] = []


class CustomEncoder(nn.Module):
    """The module that `build` makes for so many features. Its state holds the builder's name, and a few rows."""

    name: Tensor
    probe: Tensor

    def __init__(self, build: Builder, features: int) -> None:
        super().__init__()
        self.module = build(features)
        self.register_buffer("name", torch.tensor(list(_name(build).encode()), dtype=torch.uint8))
        self.register_buffer("probe", torch.randn(PROBED_ROWS, features))
        self._check(_name(build))
        if build not in _used:
            _used.append(build)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (rows, features) and their Jacobians [row, input, output]."""
        if callable(own := getattr(self.module, "jacobian", None)):
            return self.module(x), own(x)
        return self._by_autograd(x)

    def _by_autograd(self, x: Tensor) -> tuple[Tensor, Tensor]:
        is_training = torch.is_grad_enabled()
        with torch.enable_grad():
            x = x if x.requires_grad else x.detach().requires_grad_()
            y = self.module(x.clone())  # a copy, which the module may change in place
            # Rows are independent, so one backward pass gives an output's gradient in all of them.
            slopes = [
                torch.autograd.grad(total, x, create_graph=is_training, retain_graph=True)[0] for total in y.sum(0)
            ]
        return y if is_training else y.detach(), torch.stack(slopes, dim=2)

    @torch.no_grad()
    def outputs(self) -> np.ndarray:
        """Return what it makes of the probed rows, by which its code is recognised later."""
        return np.asarray(self.module(self.probe.clone()).cpu().numpy())

    @classmethod
    def matching(cls, arrays: Mapping[str, np.ndarray]) -> CustomEncoder:
        """Return the encoder of this name that, with the saved weights, gives the saved outputs."""
        name = arrays["name"].tobytes().decode(errors="replace")
        for build in [build for build in (*reversed(_used), *_subclasses(nn.Module)) if _name(build) == name]:
            try:
                encoder = cls(build, arrays["probe"].shape[1]).eval()
                encoder.load_state_dict({key: torch.tensor(array) for key, array in arrays.items() if key != "outputs"})
            except (InputError, RuntimeError, TypeError):  # another of the same name
                continue
            if np.allclose(encoder.outputs(), arrays["outputs"], ROUNDING, ROUNDING):
                return encoder
        raise InputError(
            f"This result was fitted with the encoder {name!r}, and holds its weights but not its code. Import the "
            "class as it was then. An encoder that a function builds serves only in the process that fitted it."
        )

    @torch.no_grad()
    def _check(self, name: str) -> None:
        """The likelihood is exact only for a fixed map of each row with its true Jacobian."""
        if not isinstance(self.module, nn.Module):
            raise InputError(f"The encoder {name} must build a torch module, not a {type(self.module).__name__}.")
        y = self.module(self.probe.clone())
        if not isinstance(y, Tensor) or y.shape != self.probe.shape:
            raise InputError(f"The encoder {name} must return one tensor of its input's shape (rows, latents).")
        if not torch.allclose(self.module(self.probe[:2].clone()), y[:2], ROUNDING, ROUNDING):
            raise InputError(f"The encoder {name} must map each row on its own: no dropout or batch normalisation.")
        given, exact = self(self.probe)[1], self._by_autograd(self.probe)[1]
        if given.shape != exact.shape or not torch.allclose(given, exact, ROUNDING, ROUNDING):
            raise InputError(f"The `jacobian` of the encoder {name} is not its derivative, as [row, input, output].")
        if not torch.linalg.slogdet(exact)[1].isfinite().all():
            raise InputError(
                f"The encoder {name} must be invertible, and its Jacobian is singular. Add its input to it."
            )


def _name(build: Builder) -> str:
    """Without the module, which is `__main__` in a script and another where that is imported."""
    return str(getattr(build, "__name__", type(build).__name__))


def _subclasses(parent: type[nn.Module]) -> Iterator[Builder]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)
