"""CUDA beside one core of the same machine: do they find the same latents, and how much faster is an image model?"""

from time import perf_counter

import numpy as np
import pandas as pd
import torch
from common import print_table

from causalrep import Options, discover
from causalrep.core.neural import Training
from causalrep.nn.trainer import held_out_mask
from causalrep.pictures.codec.codec import fit_codec
from causalrep.simulate import Circuit, as_table, changing_sources, matched_correlation, random_mixing
from causalrep.study import read_study


def agreement() -> dict[str, float]:
    rng = np.random.default_rng(0)
    domains, z = changing_sources(rng, 5, 20, 600)
    table = as_table(rng, random_mixing(rng, 5)(z), env=domains)
    cpu, cuda = (discover(table, env="env", device=device, resamples=0, jobs=1).latents for device in ("cpu", "cuda"))
    return {
        "mcc on the CPU": matched_correlation(cpu, z, ranks=True)[0],
        "mcc with CUDA": matched_correlation(cuda, z, ranks=True)[0],
        "between the two": matched_correlation(cuda, cpu.to_numpy(), ranks=True)[0],
    }


def speed(device: str) -> dict[str, object]:
    rng = np.random.default_rng(0)
    pictures = read_study(Circuit().sample(rng, 2500)[0]["images"], Options()).pictures
    start = perf_counter()
    codec = fit_codec(pictures, Training(device=device, jobs=1))
    seconds, unseen = perf_counter() - start, pictures[np.flatnonzero(held_out_mask(len(pictures), 0))]
    kept = 1 - ((codec.decode(codec.encode(unseen)) - unseen / 255) ** 2).mean() / (unseen / 255).var(0).mean()
    return {"device": device, "held-out variance kept": float(kept), "seconds": seconds}


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    print_table(pd.DataFrame([agreement()]))
    print_table(pd.DataFrame([speed(device) for device in ("cpu", "cuda")]))
