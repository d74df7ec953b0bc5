"""The report page, its figures by name, and the notebook view."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import asdict
from typing import Any

from markupsafe import Markup

from causalrep.errors import listing
from causalrep.graph.knowledge import Knowledge
from causalrep.report.charts import MOST_EFFECTS, chart, extremes, forest
from causalrep.report.diagram import diagram, owners
from causalrep.report.nodes import blocks_of
from causalrep.report.templating import fill
from causalrep.result import Record, screens, wording

# Longer tables would only make the page slow; result.json has every row.
MOST_ROWS, MOST_LOADINGS = 500, 60


def render(result: Record) -> str:
    """Return the whole report, as one page that needs no network."""
    script = fill("report.js")
    graph, known = result.graph, result.settings.get("knowledge")
    knowledge = Knowledge.of(known) if known else None
    page = fill(
        "report.html",
        **_findings(result),
        script=script,
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        figures=_drawings(result),
        panels=list(zip(_panel_names(result), result.panels)),
        extremes=extremes,
        screens=screens,
        listing=listing,
        links=wording.links(result),
        indicators={latent: graph.indicators(latent) for latent in graph.latents},
        facets={latent: graph.facets(latent) for latent in graph.latents},
        crossed=set() if screens.is_screen(result) else wording.cross_loadings(result),
        blocks={latent: blocks_of(result, latent) for latent in graph.latents},
        owners=owners(graph),
        knowledge=asdict(knowledge) if knowledge else None,
        MOST_ROWS=MOST_ROWS,
        MOST_EFFECTS=MOST_EFFECTS,
        MOST_LOADINGS=MOST_LOADINGS,
    )
    return str(page)


def figures(result: Record) -> dict[str, str]:
    """Standalone SVG: "graph", unless there is nothing to draw, and each drawn panel by its title in lower case."""
    return {name: str(svg) for name, svg in _drawings(result).items()}


def notebook_view(result: Record) -> str:
    """The findings and the graph, with no script, style sheet or id that could touch the rest of a notebook."""
    return str(fill("notebook.html", **_findings(result), graph=diagram(result)))


def _findings(result: Record) -> dict[str, Any]:
    return {
        "result": result,
        "wording": wording,
        "concerns": [check for status in ("fail", "warn") for check in result.checks if check.status == status],
        "unstable_edges": sum(wording.unstable(edge.stability) for edge in result.graph),
    }


def _drawings(result: Record) -> dict[str, Markup]:
    drawings = {"graph": svg} if (svg := diagram(result)) else {}
    for name, panel in zip(_panel_names(result), result.panels):
        if panel.kind == "forest":
            drawings |= {name: forest(panel)} if panel.rows else {}
        elif panel.kind != "listing" and result.arrays[panel.array].size:
            drawings[name] = chart(panel, result.arrays[panel.array])
    return drawings


def _panel_names(result: Record) -> list[str]:
    """Distinct, and safe as file names."""
    names = ["graph"]
    for panel in result.panels:
        name = stem = "-".join(re.findall(r"\w+", panel.title.lower())) or "panel"
        copies = 1
        while name in names:
            copies += 1
            name = f"{stem}-{copies}"
        names.append(name)
    return names[1:]
