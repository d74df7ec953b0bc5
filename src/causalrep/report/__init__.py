"""The report page and its figures."""

from causalrep.report.page import figures, notebook_view, render

__all__ = ["figures", "notebook_view", "render"]
