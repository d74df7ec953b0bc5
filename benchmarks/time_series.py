"""`tdrl` and `leap`: eight latents with effects at lags 1 and 2, and three real recordings beside linear peers."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, timed
from sklearn.decomposition import FastICA
from sklearn.linear_model import LinearRegression

from causalrep import Result, discover
from causalrep.simulate import LatentProcess, matched_correlation, random_mixing

QUICK = {"resamples": 0, "jobs": 1}
SETTINGS = {
    "fixed": ("tdrl", {"fixed": 8}),
    "changing": ("tdrl", {"fixed": 0, "changing": 8, "regimes": 20}),
    "modular": ("tdrl", {"fixed": 5, "changing": 2, "observation": 1, "regimes": 20}),
    "noises": ("leap", {"fixed": 8, "regimes": 20, "noises_change": True}),
    "linear": ("leap", {"fixed": 8, "is_linear": True}),
}


def ica(values: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(FastICA(random_state=0, max_iter=1000).fit_transform(values))


def verdict(result: Result) -> str:
    failed = [check.name for check in result.checks if check.status == "fail"]
    return result.identifiability.level + (f" (fails {', '.join(failed)})" if failed else "")


def simulated(setting: str, seed: int) -> dict[str, object]:
    rng, (method, shape) = np.random.default_rng(seed), SETTINGS[setting]
    process = LatentProcess.random(rng, lags=2, **shape)
    table, z = process.sample(rng, 100, 500, random_mixing(rng, 8), "laplace" if process.is_linear else "normal")
    design = {"time": "t", "series": "series", "env": "env" if "env" in table else None}
    result, seconds = timed(discover, table, method=method, latents=8, **design, **QUICK)
    mcc, numbers = matched_correlation(result.latents, z, ranks=True)
    kinds = [kind for kind in ("fixed", "changing", "observation") for _ in range(shape.get(kind, 0))]
    right = sum(kinds[numbers[name]] == kind for kind, members in result.blocks.items() for name in members)
    return {
        "setting": setting,
        "method": method,
        "mcc": mcc,
        "lagged f1": process.lagged_f1(result.graph, numbers),
        "in the right block": f"{right} of 8" if result.blocks else "",
        "FastICA's mcc": matched_correlation(ica(table.filter(like="x")), z, ranks=True)[0],
        "verdict": verdict(result),
        "seconds": round(seconds),
    }


def var_forecasts(fitted: list[np.ndarray], new: np.ndarray) -> np.ndarray:
    """A linear autoregression of order 2: its forecasts of the rows of `new` from the third on."""

    def past(rows: np.ndarray) -> np.ndarray:
        return np.hstack([rows[:-2], rows[1:-1]])

    now = np.vstack([rows[2:] for rows in fitted])
    return LinearRegression().fit(np.vstack([past(rows) for rows in fitted]), now).predict(past(new))


def separations(table: pd.DataFrame, latents: int | None = None) -> dict[str, tuple[pd.DataFrame, str]]:
    """Each method's latents. The VAR's unmix the columns as FastICA does its residuals."""
    values = table.drop(columns="time").to_numpy()
    unmixing = FastICA(random_state=0, max_iter=1000).fit(values[2:] - var_forecasts([values], values))
    found = {"FastICA": (ica(values), ""), "VAR, then FastICA": (pd.DataFrame(unmixing.transform(values)), "")}
    result = discover(table, time="time", latents=latents, **QUICK)
    return found | {"tdrl": (result.latents, f"{verdict(result)}, {len(result.graph.latents)} latents")}


def heartbeats(folder: Path) -> list[dict[str, object]]:
    """The highest autocorrelation of any latent at a mother's period (60 to 100 a minute) and a foetus's (110 to 180).

    A latent counts for the foetus only if it repeats better at the foetus's period than at any up to the mother's.
    """
    rows = []
    for method, (latents, said) in separations(pd.read_csv(folder / "data.csv")).items():
        repeats = np.array([[latents[name].diff(3).autocorr(lag) for lag in range(251)] for name in latents])
        mother, foetus = repeats[:, 150:].max(1), repeats[:, 83:137].max(1)
        best = {"mother": mother[mother >= foetus].max(initial=0), "foetus": foetus[foetus > mother].max(initial=0)}
        rows.append({"method": method, **best, "verdict": said})
    return rows


def eyes(folder: Path) -> list[dict[str, object]]:
    """The largest correlation of any latent with each eye channel, which no method sees."""
    data = np.load(folder / "data.npz")
    table = pd.DataFrame(data["X"].astype(float), columns=data["channels"])
    hidden = table[["EOG1", "EOG2"]]
    found = separations(table.drop(columns=list(hidden)).assign(time=table.index), latents=10)
    return [
        {"method": method, **{eye: latents.corrwith(hidden[eye]).abs().max() for eye in hidden}, "verdict": said}
        for method, (latents, said) in found.items()
    ]


def motion(folder: Path) -> list[dict[str, object]]:
    """The error of forecasts one step ahead in the last recording, as a share of each column's variance."""
    table = pd.read_csv(folder / "data.csv", dtype={"sequence": str}).drop(columns="action")
    is_new, columns = table.sequence == table.sequence.iloc[-1], list(table.columns[2:])
    result, new = discover(table[~is_new], time="step", series="sequence", **QUICK), table[is_new][columns].to_numpy()
    recordings = [rows[columns].to_numpy() for _, rows in table[~is_new].groupby("sequence")]
    forecasts = {
        "the last row": (new[1:-1], ""),
        "VAR": (var_forecasts(recordings, new), ""),
        "tdrl": (
            result.apply(table[is_new]).predictions[columns].to_numpy()[2:],
            f"{verdict(result)}, {len(result.graph.latents)} latents",
        ),
    }
    return [
        {"method": method, "error": (((forecast - new[2:]) ** 2).mean(0) / new.var(0)).mean(), "verdict": said}
        for method, (forecast, said) in forecasts.items()
    ]


REAL = {"foetal_ecg": heartbeats, "eeg_eeglab": eyes, "mocap6": motion}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=[*SETTINGS, *REAL], help="Default: the simulated settings.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--data", type=Path, default=Path("data"), help="Holds a folder for each real recording.")
    asked = parser.parse_args()
    for case in asked.cases or SETTINGS:
        rows = REAL[case](asked.data / case) if case in REAL else [simulated(case, seed) for seed in range(asked.seeds)]
        print_table(pd.DataFrame(rows))
