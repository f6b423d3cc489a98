"""Separate families of plans must be found, and get the same share, in every run."""

import numpy as np
import pytest

import bayes_speech as bs
from bayes_speech.sampling.draws import effective_size


def test_a_narrow_deep_mode_is_never_missed():
    # A short IL makes most of these tokens, 5 mm more cheaply than the rest.
    # Around a triangle the order is immaterial, so the mirrored sequence has the same posterior.
    runs = [bs.plan(s, kappa_s=1, seed=seed) for seed, s in enumerate(["ɛkɔ", "ɛkɔ", "ɛkɔ", "ɔkɛ"])]
    shares = [np.mean(run.commands[:, :, 5].min(axis=1) < 47) for run in runs]
    assert min(shares) > 0.5 and np.ptp(shares) < 0.3


@pytest.mark.parametrize(
    ("sequence", "kappa_s", "kappa_m"), [("ɔiœa", 0.5, 5), ("ɔkɛ", 0.06, 5.5), ("ɛkɔ", 1, 3)]
)
def test_the_tokens_reach_the_valley_of_the_maximum(sequence, kappa_s, kappa_m):
    """The other valleys of these posteriors are at least 9 nats shallower."""
    model = bs.Model.default()
    posterior = model.posterior(sequence, kappa_s, kappa_m)
    top = posterior.log_density(model.maximum(sequence, kappa_s, kappa_m, 20, seed=0).commands[0])
    for seed in 1, 2:
        heights = posterior.log_density(model.plan(sequence, 200, kappa_s, kappa_m, seed).commands)
        assert top - 11 < heights.max() < top


def test_the_evidence_falls_by_the_mean_perimeter_across_a_change_of_mode():
    """d log Z / d κM is minus the mean perimeter, so a mode that is lost shows as a jump."""
    kappas = [3.0, 3.6, 4.2, 4.8]
    runs = [bs.plan("ɔkɛ", 200, 0.06, kappa_m, seed=0) for kappa_m in kappas]
    lengths = np.array([run.perimeter.mean() for run in runs])
    assert lengths[0] - lengths[-1] > 6
    falls = -np.diff([run.log_evidence for run in runs])
    assert np.allclose(falls, np.diff(kappas) * (lengths[1:] + lengths[:-1]) / 2, atol=1.2)


def test_a_mode_along_a_slack_muscle_is_found_when_tempering_misses_it():
    """About 7% of these tokens leave the hyoglossus slack. These seeds temper without any."""
    for seed in 1, 4:
        commands = bs.plan("ɔkɛ", 1000, 0.45, 2.5, seed).commands[:, 1]
        assert 0.04 < np.mean((commands[:, 2] > 67) & (commands[:, 3] < 86)) < 0.11


def test_seeds_agree_on_the_evidence_of_a_stiff_posterior():
    """From the scout's guides alone, these estimates spread over 3 nats."""
    assert np.ptp([bs.plan("ɛa", 100, 0.56, 3.21, seed).log_evidence for seed in range(5)]) < 1.2


@pytest.mark.parametrize(("sequence", "kappa_s", "kappa_m"), [("keɛk", 0.2, 0.3), ("iki", 0.75, 4)])
def test_near_tied_modes_keep_the_tokens_worth_half_their_number(sequence, kappa_s, kappa_m):
    """The perimeter tells the modes apart. Eight seeds measure a variance to a factor of 3.5."""
    runs = [bs.plan(sequence, 200, kappa_s, kappa_m, seed).perimeter for seed in range(8)]
    assert effective_size(np.array(runs)) / 8 > 100 / 3.5
