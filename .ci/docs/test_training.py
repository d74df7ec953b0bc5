"""The worked example that trains a network. It has a file to itself, so that it runs beside all the rest."""

from pages import run


def test_time_series():
    names = {}
    run("docs/examples/time-series.md", names)
    result = names["result"]
    assert result.identifiability.level == "full"
    assert result.check("variability").status == result.check("memory").status == "pass"
    assert result.check("instantaneous_effects").status == "untestable"
    assert names["mcc"] > 0.98
    assert names["process"].lagged_f1(result.graph, names["numbers"]) == 1
    assert names["forecast"].shape == (3, 3) and names["forecast"].notna().all(axis=None)
