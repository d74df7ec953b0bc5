"""No module imports itself by way of others, even from inside a function."""

import grimp
import networkx as nx


def test_imports_form_no_circle():
    imports = grimp.build_graph("causalrep", exclude_type_checking_imports=True, cache_dir=None)
    graph = nx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert graph.has_edge("causalrep.study.files.sources", "causalrep.study.files.parquet")  # imported on use
    assert next(nx.simple_cycles(graph), None) is None
