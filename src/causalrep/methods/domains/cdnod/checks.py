"""The assumptions, tried on the data, and the claim that is left."""

from __future__ import annotations

from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import chdtrc, chdtri

from causalrep.errors import listing
from causalrep.graph import Edge
from causalrep.graph.equivalence import Pattern
from causalrep.methods.domains.cdnod.mechanisms import Mechanism, Mechanisms
from causalrep.methods.domains.cdnod.orientation import DOMAIN, FEWEST_DOMAINS, Parents, dependence, parents_in
from causalrep.methods.domains.cdnod.sample import TINY, Sample
from causalrep.result import Check, Identifiability
from causalrep.result.verdict import Status

# For each check as a whole, so that valid data are rarely flagged by any.
LEVEL = 0.002
# Shares of the noise's variance: a correlation of 0.1 is small and one of 0.3 medium (Cohen 1988).
SMALL, MEDIUM = 0.01, 0.09
# Independent rows in the median domain. With 30, a spread is known to about an eighth; with 10, to a quarter.
ENOUGH_ROWS, TOO_FEW_ROWS = 30, 10
ENOUGH_NONLINEAR_ROWS = 100

UNTESTABLE = Check(
    "hidden_causes",
    "untestable",
    None,
    "A hidden common cause is allowed only if the domain or time decides it. Any other may pass for a link.",
)


def _status(p_value: float, share: float) -> Status:
    return "pass" if p_value > LEVEL or share < SMALL else "warn" if share < MEDIUM else "fail"


def anything_changes(changed: list[str]) -> Check:
    if changed:
        return Check("changes", "pass", len(changed), f"Mechanisms change in {listing(changed)}.")
    message = "No mechanism changes, so the domains or times orient nothing. Check their column, or collect more rows."
    return Check("changes", "fail", 0, message)


def sample_size(sample: Sample, nonlinear: bool) -> Check:
    rows = float(np.median(sample.sizes) / (1 if nonlinear else sample.persistence))
    seen = f"The median {'domain' if sample.times is None else 'window'} is worth {rows:,.0f} independent rows."
    if rows >= (ENOUGH_NONLINEAR_ROWS if nonlinear else ENOUGH_ROWS):
        return Check("sample_size", "pass", rows, seen)
    advice = "Weak links and changes will be missed: collect more rows."
    if sample.times is not None:
        advice += " A series that wanders looks like one that changes: try its differences."
    return Check("sample_size", "warn" if rows >= TOO_FEW_ROWS else "fail", rows, f"{seen} {advice}")


def linearity(mechanisms: Mechanisms, pattern: Pattern[int]) -> Check:
    """Noise must not follow the square or cube of a column that is no effect of it. An open link may run either way."""
    sample, columns = mechanisms.sample, range(len(mechanisms.sample.names))
    open_links = [link for link in pattern.links if pattern.is_open(*link)]
    reach = nx.DiGraph([*pattern.arrows, *open_links, *(link[::-1] for link in open_links)])
    reach.add_nodes_from(columns)
    found = []
    for b in sorted(set(columns) - {end for link in open_links for end in link}):
        for a in sorted(set(columns) - nx.descendants(reach, b) - {b}):
            found.append((*_curvature(mechanisms, b, a, parents_in(pattern, b)), a, b))
    for a, b in open_links:
        given = {*parents_in(pattern, a), *parents_in(pattern, b)}
        found.append((*max(_curvature(mechanisms, y, x, sorted({*given, x})) for x, y in ((a, b), (b, a))), a, b))
    share, a, b = max(((share, a, b) for p, share, a, b in found if p * len(found) <= LEVEL), default=(0.0, 0, 0))
    if share < SMALL:
        return Check("linearity", "pass", share, "No relation bends by more than chance or a trifle.")
    message = (
        f"The relation of {sample.names[a]} and {sample.names[b]} bends ({share:.0%} of the noise), which can invent "
        "links and changes. Use --nonlinear, or transform the columns (logs, for amounts)."
    )
    return Check("linearity", _status(0, share), share, message)


def _curvature(mechanisms: Mechanisms, effect: int, cause: int, parents: list[int]) -> tuple[float, float]:
    """The p-value, and the share of the noise that the bend explains."""
    sample, noise = mechanisms.sample, mechanisms.of(effect, parents).noise
    bends = np.empty((len(noise), 2))
    for span in sample.spans:
        x = sample.values[span, cause]
        x = np.clip((x - x.mean()) / (x.std() + TINY), -3, 3)  # so that no outlier decides
        lines = np.column_stack([np.ones(len(x)), sample.values[span][:, sorted({*parents, cause})]])
        powers = np.column_stack([x * x, x * x * x])
        bends[span] = powers - lines @ np.linalg.solve(lines.T @ lines + TINY * np.eye(len(lines.T)), lines.T @ powers)
    products = bends * noise[:, None]
    total, floor = products.sum(0), 1e-6 * len(noise) * np.eye(2)
    statistic = total @ np.linalg.solve(products.T @ products + floor, total) / sample.inflation(products[:, 0])
    return float(chdtrc(2, statistic)), float(total @ np.linalg.solve(bends.T @ bends + floor, total) / len(noise))


def model_fit(sample: Sample, parents: Parents, fitted: dict[int, Mechanism]) -> Check:
    """The noises of two columns without a link are uncorrelated in every domain."""
    pairs = [(a, b) for a, b in combinations(sorted(parents), 2) if a not in parents[b] and b not in parents[a]]
    if not pairs:
        return Check("model_fit", "untestable", None, "Every pair of columns is linked, so nothing is left to test.")
    statistics = []
    for a, b in pairs:
        products = fitted[a].noise * fitted[b].noise
        variance = np.maximum(sample.means(products**2), 1) * sample.inflation(products)
        statistics.append(sample.sizes @ (sample.means(products) ** 2 / variance))
    domains, worst = len(sample.domains), int(np.argmax(statistics))
    share = max(statistics[worst] - domains, 0) / len(sample.values)
    status = _status(len(pairs) * chdtrc(domains, statistics[worst]), share)
    if status == "pass":
        return Check("model_fit", status, share, "The graph accounts for the correlations in every domain.")
    message = (
        f"The noises of {listing(sample.names[j] for j in pairs[worst])} still correlate (about {share**0.5:.2f}). "
        "A hidden cause, feedback or a delayed effect may be at work: measure it, or read their links with care."
    )
    return Check("model_fit", status, share, message)


def independent_changes(sample: Sample, parents: Parents, fitted: dict[int, Mechanism], changing: set[int]) -> Check:
    """A hidden cause of two linked columns makes a change in one look like a change in both."""
    links = [(a, b) for b in sorted(changing) for a in parents[b] if a in changing]
    if not links or len(sample.domains) < FEWEST_DOMAINS:
        message = f"Comparing changes takes two linked columns that both change, and {FEWEST_DOMAINS} domains."
        return Check("independent_changes", "untestable", None, message)
    evidence, a, b = max((dependence(fitted[a], fitted[b], sample.times is not None), a, b) for a, b in links)
    if evidence < chdtri(1, LEVEL / len(links)):
        return Check("independent_changes", "pass", evidence, "Linked mechanisms show no sign of changing together.")
    message = (
        f"The mechanisms of {sample.names[a]} and {sample.names[b]} change together. They may share a hidden cause, "
        "or one thing may drive both changes: read their link with care."
    )
    return Check("independent_changes", "warn", evidence, message)


def claim(edges: list[Edge], pattern: Pattern[int], domains: int) -> Identifiability:
    if not edges:
        return Identifiability("none", "No two columns are linked, so there is no graph to identify.")
    undirected = [edge for edge in edges if not edge.directed]
    advice = []
    if domains < FEWEST_DOMAINS and pattern.neighbours.get(DOMAIN):
        advice.append(f"Add domains: in only {domains}, two changes can cancel by chance, which reverses an arrow.")
    if not undirected:
        up_to = "Every link has its direction, if no hidden cause varies within a domain and no changes cancel."
        return Identifiability("full", up_to, advice)
    advice.append("Add domains in which only one end of an open link changes, or give its direction in --knowledge.")
    if any(pattern.is_open(a, b) and {(DOMAIN, a), (DOMAIN, b)} <= pattern.arrows for a, b in pattern.links):
        advice.append(f"Where both ends change, more than these {domains} domains or windows can settle the direction.")
    return Identifiability("partial", f"The data leave the direction of {listing(undirected)} open.", advice)
