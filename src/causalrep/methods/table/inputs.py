"""What the settings of a linear method say of its table."""

from __future__ import annotations

from causalrep.errors import InputError, listing
from causalrep.graph.knowledge import Knowledge
from causalrep.graph.rules import Rules
from causalrep.measure.screening import Screened, screen
from causalrep.progress import report
from causalrep.study import Study


def screened_with_rules(
    study: Study, latents: int | None, knowledge: Knowledge | None, few_rows: bool = False
) -> tuple[Screened, Rules | None]:
    """Return the correlations and the knowledge over their columns. A count that they rule out is an `InputError`."""
    report("Correlating the columns")
    screened = screen(study, few_rows)
    if 2 * (latents or 0) > (columns := len(screened.study.columns)):
        raise InputError(f"--latents {latents} needs two columns for each latent; there are {columns}.")
    rules = Rules(knowledge, [*screened.correlations.names, *study.roles.causes]) if knowledge else None
    if rules and latents and latents < len(rules.clusters):
        raise InputError(
            f"--latents {latents} is fewer than the {len(rules.clusters)} clusters that the knowledge names "
            f"({listing(rules.clusters)}). Raise it, or leave it out."
        )
    return screened, rules
