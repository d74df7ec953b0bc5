"""How long `causalrep --help` takes, beside importing numpy: the least processor time of 15 runs each."""

import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import print_table

COMMANDS = {
    'python -c "import numpy"': [sys.executable, "-c", "import numpy"],
    "causalrep --help": [str(Path(sys.executable).with_name("causalrep")), "--help"],
}


def seconds(command: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    least = pd.DataFrame([{name: seconds(command) for name, command in COMMANDS.items()} for _ in range(15)]).min()
    print_table(pd.DataFrame({"command": least.index, "seconds": least, "ratio": least / least.iloc[0]}))
