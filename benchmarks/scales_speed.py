"""The whole command on questionnaires, with default resampling, beside one lavaan WLSMV fit of the keyed model.

Each SET is a folder with data.csv and a truth.json that has `item_to_trait`. `--lavaan` needs Rscript with lavaan.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import print_table

LAVAAN = """
suppressMessages(library(lavaan))
given <- commandArgs(TRUE)
answers <- read.csv(given[1])
took <- system.time(cfa(given[2], answers, ordered = TRUE, estimator = "WLSMV", missing = "pairwise"))
cat(took[["user.self"]] + took[["sys.self"]])
"""


def command_seconds(data: Path) -> float:
    """From the interpreter's start to the written report, in one process."""
    with tempfile.TemporaryDirectory() as out:
        before = os.times()
        words = ["discover", str(data), "--out", f"{out}/result", "--jobs", "1"]
        subprocess.run([sys.executable, "-m", "causalrep", *words], check=True, capture_output=True)
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def lavaan_seconds(data: Path, key: dict[str, str]) -> float:
    """Of the fit alone, without R's start and the reading."""
    scales = [[item for item in key if key[item] == trait] for trait in dict.fromkeys(key.values())]
    model = "; ".join(f"trait{k} =~ {' + '.join(items)}" for k, items in enumerate(scales))
    done = subprocess.run(["Rscript", "-", data, model], input=LAVAAN, check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--lavaan", action="store_true")
    given, runs = parser.parse_args(), []
    for folder in given.sets:
        key = json.loads((folder / "truth.json").read_text())["item_to_trait"]
        run = {"set": folder.name, "items": len(key), "command (s)": (ours := command_seconds(folder / "data.csv"))}
        if given.lavaan:
            theirs = lavaan_seconds(folder / "data.csv", key)
            run |= {"lavaan (s)": theirs, "lavaan / command": theirs / ours}
        runs.append(run)
    print_table(pd.DataFrame(runs))
