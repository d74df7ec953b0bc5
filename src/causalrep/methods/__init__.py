"""The built-in methods. Importing them loads neither their numerical code nor numpy."""

from __future__ import annotations

from causalrep.methods import (
    domains,
    interventions,
    labels,
    nonlinear,
    pairs,
    shift,
    table,
    time,
    translation,
    unpaired,
)

METHODS = {
    method.name: method
    for design in (table, interventions, domains, unpaired, time, nonlinear, pairs, shift, labels, translation)
    for method in design.METHODS
}
