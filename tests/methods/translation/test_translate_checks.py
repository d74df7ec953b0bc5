"""Each check of `translate`, on translators whose faults are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from causalrep.core.neural import Training
from causalrep.methods.translation import checks
from causalrep.methods.translation.domains import read_domains
from causalrep.methods.translation.method import claim
from causalrep.study import Column, Study
from causalrep.study.design.roles import Roles

TRAINING, SHIFT = Training(jobs=1), 4.0


@dataclass
class Shifting:
    """The first column is shifted in the second domain, and the second column is content."""

    changing: int = 1
    way: float = 1.0
    flips: float = 1.0

    def latents(self, x, source, rng=None):
        return x

    def translate(self, x, source, target, rng):
        return np.column_stack([x[:, 0] + self.way * SHIFT * (target - source), self.flips * x[:, 1]])


def trial_of(translator, shift=SHIFT):
    rng, domain = np.random.default_rng(0), np.repeat([0, 1], [700, 1400])
    values = rng.normal(size=(len(domain), 2)) + np.outer(domain, [shift, 0])
    study = Study(
        (Column("x"), Column("y")),
        len(domain),
        values,
        design=pd.DataFrame({"env": domain.astype(str)}),
        roles=Roles(env="env"),
    )
    return checks.Trial.of(translator, study, read_domains(study, 0), rng)


@pytest.mark.parametrize(("way", "shift", "status"), [(1, SHIFT, "pass"), (0.3, SHIFT, "fail"), (0, 0, "untestable")])
def test_translations_must_reach_their_domain(way, shift, status):
    assert checks.check_target(trial_of(Shifting(way=way), shift), np.asarray, ["0", "1"], TRAINING).status == status


@pytest.mark.parametrize(("changing", "status"), [(1, "pass"), (0, "fail"), (2, "fail")])
def test_an_invariant_block_must_exist_and_hide_the_domain(changing, status):
    translator = Shifting(changing)
    assert checks.check_invariance(translator, trial_of(translator), TRAINING, None).status == status


@pytest.mark.parametrize(("flips", "status"), [(1, "pass"), (-1, "fail")])
def test_another_pairing_with_the_same_distributions_is_noticed(flips, status):
    translator = Shifting(flips=flips)
    assert checks.check_content(translator, trial := trial_of(translator)).status == status
    assert checks.check_restarts([translator, Shifting()], trial, None).status == status


def test_the_pairing_is_claimed_only_from_enough_domains():
    assert [claim(2, domains).level for domains in (4, 5)] == ["none", "partial"]
