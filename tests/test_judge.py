"""The sampler against the answers of long parallel tempering, which `judge.py` computed."""

from dataclasses import replace

import numpy as np
import pytest
from judge import CASES, answers, disagreement

import bayes_speech as bs

LIMIT = 5  # standard errors, for the worst of some dozens of means, spreads and cells


def planned(case, n=200):
    sequence, kappa_s, kappa_m, rule = case
    return bs.plan(sequence, n, kappa_s, kappa_m, seed=0, rule=rule)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[" ".join(map(str, c)) for c in CASES])
def test_means_spreads_mode_weights_and_evidence_agree(number):
    answer = answers()[number]
    assert tuple(answer["case"]) == CASES[number]
    assert max(np.abs(disagreement(planned(CASES[number]), answer))) < LIMIT


def test_a_lost_mode_would_be_noticed():
    """A third of these tokens have a short IL in /a/. Without them, both checks must fail."""
    number = CASES.index(("aki", 1, 1, "cycle"))
    tokens = planned(CASES[number], 1000)
    kept = tokens.commands[:, 0, 5] > 50
    evidence = tokens.log_evidence + np.log(kept.mean())
    lost = replace(tokens, commands=tokens.commands[kept], chains=1, log_evidence=evidence)
    shape, mass = disagreement(lost, answers()[number])
    assert shape > LIMIT and mass < -3
