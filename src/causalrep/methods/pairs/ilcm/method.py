"""`ilcm` (Brehmer et al. 2022) from end to end: the latents, each pair's target, and the graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from causalrep.core.estimate import Estimate
from causalrep.graph import Edge
from causalrep.methods.declaration import Options
from causalrep.methods.declared_representation import measurements_after, transform
from causalrep.methods.pairs.ilcm import verdict
from causalrep.methods.pairs.ilcm.targets import Targeting
from causalrep.methods.pairs.ilcm.training import find_latents
from causalrep.methods.pairs.pairing import Pairs, check_pairing, differing, find_pairs, read_pairs, unpaired
from causalrep.nn.checks import check_clear_arrows, check_independence
from causalrep.nn.edges import ReadOut, edge_stability, read_edges
from causalrep.nn.latents import NamedLatents, name_latents
from causalrep.nn.learning import reduce_study
from causalrep.nn.mechanisms import Mechanisms
from causalrep.nn.noise import UNSEEN
from causalrep.result.panels import Listing
from causalrep.study import Study

__all__ = ["cannot_set", "fit", "latents_after", "measurements_after", "predict", "transform"]

NO_TARGET = "none"
SURE = 0.9


def fit(study: Study, options: Options, like: Estimate | None = None) -> Estimate:
    pairs, reduced = read_pairs(study, options), reduce_study(study, options)
    rows = differing(pairs, reduced)
    pairing = check_pairing(reduced.coordinates[rows])
    if pairing.status == "fail":
        return unpaired(study, pairs, pairing)
    learnt = find_latents(reduced, rows, options)
    shown = name_latents(learnt, study, options, order=range(learnt.latents.shape[1]))
    targeting, names, z = Targeting.fitted(shown, learnt.latents, rows), shown.names, shown.learnt.latents[rows]
    noises, targets = targeting.noises(z), targeting.probabilities(z).argmax(1)
    single = verdict.check_single_targets(noises)
    claim = verdict.claim(names, targeting.weights[:-1] > 0, single)
    is_known = np.array([claim.latents[name] == "full" for name in names])
    checks = [
        pairing,
        single,
        verdict.check_noise(noises, targets, names),
        verdict.check_perfect(z, targets, names),
        verdict.check_untouched_before(noises[:, 0], targets, names),
        check_independence(noises[:, 0], names, "given their causes", "independent_noises"),
    ]
    read, edges = _graph(shown, rows, is_known, options)
    return replace(shown, finished=shown.finished and read.finished).estimate(
        claim,
        [*checks, check_clear_arrows(read.gains, names, names), UNSEEN],
        edges,
        arrays=read.mechanisms.arrays | targeting.arrays() | {"gains": read.gains, "gain_errors": read.errors},
        panels=[_targets_by_pair(shown, targeting, pairs)],
        notes=[*pairs.notes, "Each pair's inferred target is in the predictions, beside both of its rows."],
        free=[name for name, known in zip(names, is_known) if not known],
        details={"pairs": len(pairs.rows), "pair": options.pair},
    )


def _graph(shown: NamedLatents, rows: np.ndarray, is_known: np.ndarray, options: Options) -> tuple[ReadOut, list[Edge]]:
    """Read from the rows before, in which every latent follows its mechanism."""
    z, *other_runs = (latents[rows[:, 0]] for latents in (shown.learnt.latents, *shown.learnt.other_runs))
    allowed = np.tri(len(is_known), k=-1, dtype=bool) & is_known[:, None]
    read = read_edges(z, z, allowed, None, options)
    is_repeated = other_runs and shown.finished and read.finished
    stability = (
        edge_stability([(own, own) for own in (z, *other_runs)], allowed, None, options) if is_repeated else None
    )
    edges = read.edges(shown.names, stability)
    if is_known.all():
        return read, edges
    # A latent that is never hit could lie on the path of any arrow.
    return read, [replace(edge, kind="ancestral") for edge in edges if is_known[shown.names.index(edge.source)]]


def _scored(latents: np.ndarray, pairs: Pairs) -> np.ndarray:
    return pairs.rows[np.isfinite(latents[pairs.rows]).all((1, 2))]


def _targets_by_pair(shown: NamedLatents, targeting: Targeting, pairs: Pairs) -> Listing:
    probabilities = targeting.probabilities(shown.learnt.latents[_scored(shown.learnt.latents, pairs)])
    targets, is_sure = probabilities.argmax(1), probabilities.max(1) >= SURE
    return Listing(
        title="Targets by pair",
        caption="How many pairs intervene on each latent. The file predictions.csv has the target of each.",
        header=["Target", "Pairs", "Share", f"Pairs with probability {SURE} or more"],
        rows=[
            [name, f"{(targets == k).sum():,}", f"{(targets == k).mean():.1%}", f"{is_sure[targets == k].sum():,}"]
            for k, name in enumerate([*shown.names, NO_TARGET])
        ],
    )


def predict(estimate: Estimate, study: Study) -> pd.DataFrame:
    """Each row's `role` in its pair, and the pair's likeliest `target` with its `probability`. Empty outside a pair."""
    role, target = np.full((2, study.rows), None, object)
    probability = np.full(study.rows, np.nan)
    if estimate.graph.latents:
        latents = transform(estimate, study)
        rows = _scored(latents, find_pairs(study, Options(pair=estimate.details["pair"])))
        if len(rows):
            chances = Targeting.of(estimate.arrays).probabilities(latents[rows])
            role[rows], probability[rows] = ["before", "after"], chances.max(1, keepdims=True)
            target[rows] = np.array([*estimate.graph.latents, NO_TARGET], object)[chances.argmax(1), None]
    return pd.DataFrame({"role": role, "target": target, "probability": probability})


def cannot_set(estimate: Estimate, latent: str) -> str | None:
    claim = estimate.identifiability
    return None if claim.level == "full" else f"it takes every latent and arrow. {claim.up_to}"


def latents_after(estimate: Estimate, latents: np.ndarray, settings: dict[str, float]) -> np.ndarray:
    places = {estimate.graph.latents.index(name): value for name, value in settings.items()}
    return Mechanisms.of(estimate.arrays).after(latents, places)
