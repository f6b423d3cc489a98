"""The tube, against Badin and Fant's solver and against a count of its poles."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_speech as bs
from bayes_speech.plant.resonances import tube_poles
from bayes_speech.plant.tube import glottal_flow, ladder

area_functions = st.lists(st.floats(np.log(0.01), np.log(15)), min_size=2, max_size=12).map(
    lambda knots: np.exp(np.interp(np.linspace(0, len(knots) - 1, 44), range(len(knots)), knots))
)


def test_formants_and_bandwidths_match_badin_and_fant(reference):
    expected = pd.read_csv(reference / "acoustics" / "tube_formants.csv", index_col="tube")
    for name, tube in pd.read_csv(reference / "acoustics" / "tubes.csv").groupby("tube"):
        sections = tube.length_cm, tube.area_cm2
        np.testing.assert_allclose(bs.tube_formants(*sections), expected.loc[name][:3], rtol=0.003)
        np.testing.assert_allclose(bs.tube_bandwidths(*sections), expected.loc[name][3:], rtol=0.02)


@given(area_functions)
def test_no_pole_below_f3_is_missed(areas):
    """The argument principle counts the zeros of the glottal flow inside a rectangle."""
    poles, rungs = tube_poles(0.4, areas), ladder(np.full(44, 0.4), areas)
    top = poles[2:4].imag.mean()
    corners = [200 + 600j, 200 + 1j * top, -8000 + 1j * top, -8000 + 600j, 200 + 600j]
    path = np.concatenate(
        [np.linspace(a, b, 1500) for a, b in zip(corners, corners[1:], strict=False)]
    )
    phase = np.unwrap(np.angle([glottal_flow(rungs, s, 1.0)[0] for s in path]))
    assert round((phase[-1] - phase[0]) / (2 * np.pi)) == 3 and (poles.real < 0).all()


def test_rough_tubes_with_closures_have_ordered_formants():
    areas = np.exp(np.random.default_rng(0).uniform(np.log(0.001), np.log(20), (3000, 11)))
    for tubes in (areas.repeat(4, axis=1), areas.reshape(-1, 33)):
        assert (np.diff(bs.tube_formants(17 / tubes.shape[1], tubes), prepend=0) > 0).all()


def test_long_sections_are_cut_up():
    coarse = bs.tube_formants([9, 8], [1, 7])
    np.testing.assert_allclose(coarse, bs.tube_formants(0.1, [1] * 90 + [7] * 80), rtol=0.005)


@pytest.mark.parametrize(
    ("lengths", "areas", "message"),
    [
        ([9, 8], [1, -7], "areas_cm2 must be positive"),
        ([9, 8], [1, 0], "areas_cm2 must be positive"),
        ([9, 8], [1, np.nan], "areas_cm2 must be finite"),
        ([9, -8], [1, 7], "lengths_cm must be positive"),
        ([90, 80], [1, 7], "between 1 and 100 cm"),
        ([9, 4, 4], [1, 7], "lengths_cm must be one number, or one per area"),
        (np.ones((3, 2)), np.ones((4, 2)), "lengths_cm must be one number, or one per area"),
        ([], [], "areas_cm2 must have shape"),
    ],
)
def test_bad_tubes_are_named(lengths, areas, message):
    with pytest.raises(ValueError, match=message):
        bs.tube_formants(lengths, areas)
