"""Targets from tables, and the report of what is within reach."""

import warnings

import numpy as np
import pandas as pd
import pytest

from bayes_speech.measurements.formant_tables import read_formants
from bayes_speech.planning.estimation import normalise_formants, robust_moments
from bayes_speech.planning.targets import Targets

F = ["F1", "F2", "F3"]


def spoken(means, n=60, seed=0):
    rng = np.random.default_rng(seed)
    clouds = {p: np.array(mean) * rng.normal(1, 0.03, (n, 3)) for p, mean in means.items()}
    parts = [pd.DataFrame(cloud, columns=F).assign(phoneme=p) for p, cloud in clouds.items()]
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("errors", [0, 6])
def test_small_samples_keep_their_spread_despite_tracking_errors(errors):
    samples = np.random.default_rng(0).normal([500, 950, 2500], [30, 60, 90], (200, 30, 3))
    samples[:, :errors, 1] += 1500
    spreads = np.mean([np.diag(robust_moments(sample)[1]) ** 0.5 for sample in samples], axis=0)
    assert np.allclose(spreads, [30, 60, 90], rtol=0.1)


@pytest.mark.parametrize("method", ["vowels", "length"])
@pytest.mark.parametrize("labels", ["i ɑ ɔ", "u yː V1"])
def test_the_size_of_the_speaker_does_not_matter(method, labels):
    means = [[280, 2300, 3000], [750, 1150, 2500], [520, 850, 2450]]
    table = spoken(dict(zip(labels.split(), means, strict=True)))
    smaller = table.assign(**{f: 1.3 * table[f] for f in F})
    first, second = (Targets.from_table(rows, normalise=method) for rows in (table, smaller))
    assert first.phonemes == tuple(labels.split())
    assert np.allclose(first.means, second.means, rtol=1e-3)


def test_men_and_children_end_in_the_same_place(reference):
    table = read_formants(reference / "formants" / "peterson_barney1952_praat.tsv")

    def gap(rows):
        means = np.log(rows[F]).groupby([rows.Type, rows.phoneme]).mean()
        return (means.loc["c"] - means.loc["m"]).abs().to_numpy().mean()

    assert gap(table) > 0.25 and gap(normalise_formants(table)) < 0.05


def test_what_cannot_be_used_is_reported():
    table = spoken({"i": [300, 2200, 3000], "noise": [900, 1900, 2900], "a": [700, 1200, 2500]})
    table = table.iloc[:123].copy()
    table.loc[0, "F3"], table.attrs["unknown_labels"] = np.nan, ["noise"]
    with pytest.warns(UserWarning, match=r"1 incomplete rows and the labels \['noise', 'a'\]"):
        assert Targets.from_table(table).phonemes == ("i",)


def test_identical_tokens_still_make_a_region():
    table = pd.DataFrame({"phoneme": "a", "F1": [700] * 5, "F2": 1200, "F3": 2500})
    assert Targets.from_table(table, normalise=None).distance("a", [705, 1200, 2500]) < 1


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="F3"), {}, "must be a DataFrame with the columns"),
        (lambda t: t.assign(F1=t.F1 / 1000), {}, "in Hz"),
        (lambda t: t.head(3), {}, "at least 5 rows"),
        (lambda t: t, {"phonemes": ["u"]}, "phonemes must be among"),
        (lambda t: t, {"normalise": "lobanov"}, "'vowels' or 'length'"),
        (
            lambda t: t.assign(speaker=t.F1.round(), subject=t.F2.round()),
            {},
            "speaker=",
        ),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(ValueError, match=message):
        Targets.from_table(change(spoken({"i": [300, 2200, 3000]})), **options)


def test_speakers_that_no_column_tells_apart_get_a_warning():
    rng, who = np.random.default_rng(0), np.tile([0, 1], 50)
    formants = rng.normal([570, 1240, 2350], [20, 40, 60], (100, 3)) * (1 + 0.17 * who[:, None])
    table = pd.DataFrame(formants, columns=["F1", "F2", "F3"]).assign(phoneme="a", Code=who)
    with pytest.warns(UserWarning, match="several speakers"):
        pooled = Targets.from_table(table)
    with warnings.catch_warnings(action="error"):
        apart = Targets.from_table(table, speaker="Code")
    assert apart.covariances[0, 2, 2] < pooled.covariances[0, 2, 2] / 4
