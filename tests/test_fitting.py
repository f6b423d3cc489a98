"""Fitting: whether intervals cover, the forms that a table may take, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from bayes_speech.planning.draws import ConvergenceError
from bayes_speech.planning.model import Model
from bayes_speech.study.fitting import fit

F = ["F1", "F2", "F3"]


@pytest.fixture(scope="module")
def frame():
    return Model.default().plan("ɛka", 50, 0.15, 1.5, seed=3).to_frame()


def test_intervals_cover_at_their_level():
    truth, noise, fits = {"kappa_s": 0.33, "kappa_m": 1.7}, np.array([4, 10, 15]), []
    for seed in 5, 6, 7:  # twenty speakers each
        tokens = Model.default().plan("eɛ", 800, **truth, seed=seed).to_frame()
        tokens[F] = np.random.default_rng(seed).normal(tokens[F], noise)
        speakers = tokens.groupby(tokens.token % 20)
        fits += [fit(rows, noise=noise, simulations=200) for _, rows in speakers]
    assert not any(each.notes for each in fits)
    for name, value in truth.items():
        for level in 0.5, 0.9:
            low, high = np.transpose([each.interval(name, level) for each in fits])
            hits = int(np.sum((low <= value) & (value <= high)))
            assert binomtest(hits, len(fits), level).pvalue > 0.005, (name, level, hits)


def test_a_tracking_error_does_not_move_the_fit(frame):
    spoiled = frame.copy()
    spoiled.loc[0, "F2"] += 700
    clean, result = (fit(each, simulations=200).summary() for each in (frame, spoiled))
    for name in "kappa_s", "kappa_m":
        assert clean.low[name] < result["median"][name] < clean.high[name]


def test_noise_that_drowns_the_clouds_leaves_the_parameters_unidentified():
    tokens = Model.default().plan("eɛ", 10, 0.2, 1, seed=6).to_frame()
    tokens[F] = np.abs(np.random.default_rng(6).normal(tokens[F], [100, 400, 400]))
    result = fit(tokens, noise=[100, 400, 400], simulations=200)
    assert result.identified == {"kappa_s": False, "kappa_m": False}
    assert "cannot identify kappa_s" in str(result)


def test_a_sampler_that_gives_up_is_not_believed(frame, monkeypatch):
    def give_up(*args):
        raise ConvergenceError

    monkeypatch.setattr("bayes_speech.study.simulations.simulate", give_up)
    with pytest.raises(ConvergenceError, match="cannot plan these sequences"):
        fit(frame)


def test_a_consonant_without_formants_still_shapes_its_neighbours(frame):
    vowels = frame[frame.phoneme != "k"].sample(frac=1, random_state=0).reset_index(drop=True)
    vowels = vowels.assign(position=vowels.position + 1, token="t" + vowels.token.astype(str))
    vowels.loc[0, "F3"] = np.nan
    result = fit(vowels, noise=0, simulations=200)
    for name, truth in ("kappa_s", 0.15), ("kappa_m", 1.5):
        low, high = result.interval(name, 0.99)
        assert low < truth < high < 3 * low
    assert "/k/ was mostly unmeasured" in str(result) and "1 incomplete token" in str(result)
    assert fit(vowels, noise=0, simulations=200).draws.equals(result.draws)
    assert len(result.plot().axes) == 1
    with pytest.raises(ValueError, match="name must be one of"):
        result.interval("noise_F1")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="token"), {}, "with the columns"),
        (lambda t: t.head(0), {}, "must have rows"),
        (lambda t: pd.concat([t, t]), {}, "more than one row"),
        (lambda t: t.assign(sequence="aka"), {}, "position must count"),
        (lambda t: t.assign(sequence="uku"), {}, "unknown phoneme"),
        (lambda t: t[t.position > 0].drop(columns="phoneme"), {}, "position must count"),
        (lambda t: t.assign(F2=np.nan), {}, "too few values"),
        (lambda t: t.assign(F1=t.F1 / 1000), {}, "in Hz"),
        (lambda t: t, {"noise": [1, 2]}, "noise must be"),
        (lambda t: t, {"model": "default"}, "model must be"),
    ],
)
def test_refusals(frame, change, options, message):
    with pytest.raises(ValueError, match=message):
        fit(change(frame), **options)
