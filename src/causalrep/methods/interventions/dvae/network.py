"""The model: an encoder, soft interventions on the latents' noise terms, and a polynomial decoder with a remainder."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, silu

from causalrep.nn.networks import Residual
from causalrep.nn.trainer import Objective

UNITS = 48
# Latents reach 4 or 5 under a perturbation. This keeps their products no larger.
PRODUCT_SCALE = 0.25
# A heavy-tailed prior on rewirings: one within about three standard errors of zero stays at zero.
REWIRING_COST, SLIGHT_REWIRING = 1.5, 0.02
# Nats a row for a target that is neither another's nor independent of it. Past a slight angle it pulls no more.
OBLIQUE_COST, SLIGHT_ANGLE = 0.15, 0.2
# Nats a row for the squared weights of the remainder, so that the polynomial explains what it can.
REMAINDER_COST = 0.01


class Interventions(nn.Module):
    """In the control the latents u are standard normal. A perturbation acts along one direction q, where

        q·u = shift + rewiring·u + exp(log_spread) * noise,

    and a combination applies each of its members. `members` (conditions, slots) has their numbers, or -1.
    """

    def __init__(self, perturbations: int, latents: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.ones(perturbations, latents))
        self.shift = nn.Parameter(torch.zeros(perturbations))
        self.log_spread = nn.Parameter(torch.zeros(perturbations))
        self.rewiring = nn.Parameter(torch.zeros(perturbations, latents))

    def parts(self) -> tuple[Tensor, Tensor]:
        """The unit directions, and the rewiring across them."""
        q = normalize(self.direction, dim=1)
        return q, self.rewiring - q * (q * self.rewiring).sum(1, keepdim=True)

    def forward(self, members: Tensor) -> tuple[Tensor, Tensor]:
        """For each condition, the matrix and offset with which `matrix @ u - offset` is standard normal."""
        q, rewiring = self.parts()
        q = q[members] * (members >= 0)[..., None]
        matrix = torch.eye(q.shape[-1], device=q.device) - q.mT @ rewiring[members]
        both = torch.cat([matrix, q.mT @ self.shift[members][..., None]], dim=2)
        for own, change in zip(q.unbind(1), torch.expm1(-self.log_spread)[members].unbind(1)):
            both = both + (own * change[:, None])[..., None] * (own[:, None] @ both)
        return both[..., :-1], both[..., -1]

    def complexity(self) -> tuple[Tensor, Tensor]:
        """Smooth counts: of the targets that are oblique to a perturbation's own, on average; and of all rewirings."""
        q, rewiring = self.parts()
        cosines, fixed = (q @ q.T).square(), q.detach()
        share = 1 / cosines.detach().sum(1)  # perturbations of one target count as one
        oblique = (cosines * (1 - cosines) / (SLIGHT_ANGLE**2 + cosines) @ share).mean()
        on_targets = rewiring @ fixed.T
        elsewhere = (rewiring - on_targets * share @ fixed).square().sum(1)
        rewired = torch.log1p(on_targets.square() / SLIGHT_REWIRING**2) @ share
        return oblique, (rewired + torch.log1p(elsewhere / SLIGHT_REWIRING**2)).sum()

    def draw(self, members: Tensor, noise: Tensor) -> Tensor:
        """The latents (conditions, rows, latents) that the same noise (rows, latents) gives in each condition."""
        matrix, offset = self(members)
        return (noise + offset[:, None]) @ torch.linalg.inv(matrix).mT


class Features(nn.Module):
    """What the decoder is linear in: the latents, their products, and two layers of units for the remainder."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(latents, UNITS), nn.Linear(UNITS, UNITS)
        self.pairs: Tensor
        self.register_buffer("pairs", torch.eye(latents)[:, torch.triu_indices(latents, latents)].transpose(0, 1))
        self.sizes = [latents, self.pairs.shape[2], UNITS, UNITS]

    def forward(self, u: Tensor) -> Tensor:
        hidden = torch.tanh(self.first(u))
        products = (u @ self.pairs[0]) * (u @ (PRODUCT_SCALE * self.pairs[1]))
        return torch.cat([u, products, hidden, silu(self.second(hidden))], dim=-1)


class Autoencoder(Objective):
    """The negative evidence lower bound of coordinates (rows, coordinates), given each row's condition."""

    def __init__(self, latents: int, least_noise: Tensor, members: Tensor, perturbations: int, rows: int) -> None:
        super().__init__()
        self.latents, self.rows = latents, rows
        self.encoder = Residual(len(least_noise), latents * (1 + latents), units=64)
        self.interventions = Interventions(perturbations, latents)
        self.features = Features(latents)
        self.decoder = nn.Linear(sum(self.features.sizes), len(least_noise))
        self.more_noise = nn.Parameter(torch.zeros(len(least_noise)))
        self.least_noise: Tensor
        self.members: Tensor
        self.register_buffer("least_noise", least_noise)
        self.register_buffer("members", members)

    def posterior(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, a triangular root of the covariance, and its log determinant.

        A diagonal covariance would bend the latents until the decoder's derivatives were orthogonal.
        """
        out = self.encoder(x)
        square = out[:, self.latents :].unflatten(1, (self.latents, self.latents))
        logs = square.diagonal(0, 1, 2).clamp(-6, 1)
        root = (square.tril(-1) + torch.eye(self.latents, device=x.device)) * logs.exp()[:, None]
        return out[:, : self.latents], root, logs.sum(1)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        mean, root, entropy = self.posterior(x)
        draw = torch.randn_like(mean)
        u = mean + (root * draw[:, None]).sum(2)
        # The entropy's gradient is taken along the draw alone, where its noise cancels that of the other terms.
        slope = torch.linalg.solve_triangular(root.detach().mT, draw[..., None], upper=True)[..., 0]
        entropy = entropy.detach() + 0.5 * draw.square().sum(1) + ((u - u.detach()) * slope).sum(1)
        variance = self.least_noise * (1 + self.more_noise.exp())
        misfit = (self.decoder(self.features(u)) - x).square() @ (0.5 / variance) + 0.5 * variance.log().sum()
        matrix, offset = self.interventions(self.members)
        noise = (matrix[condition] * u[:, None]).sum(2) - offset[condition]
        discrepancy = 0.5 * noise.square().sum(1) - torch.linalg.slogdet(matrix)[1][condition] - entropy
        return misfit + discrepancy + (self._penalty() if self.training else 0)

    def _penalty(self) -> Tensor:
        remainder = self.decoder.weight[:, -2 * UNITS :].square().sum()
        oblique, rewired = self.interventions.complexity()
        return REMAINDER_COST * remainder + OBLIQUE_COST * oblique + REWIRING_COST * rewired / self.rows
