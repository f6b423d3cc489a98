"""Plans are postures that the real tongue can hold, and every planner honours every goal."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_speech as bs
from bayes_speech.plant.anatomy import crossings

MODEL = bs.Model.default()
HYO, STY = bs.MUSCLES.index("HYO"), bs.MUSCLES.index("STY")


def held(tokens):
    """The share of segments that keep every element above 0.35 of its area, and cross no wall."""
    postures = tokens.speaker.equilibrium(tokens.commands.reshape(-1, 6), mesh=True)
    wall = tokens.speaker.anatomy.pharynx
    clear = [not len(crossings(surface, wall)) for surface in postures.surface]
    return np.mean((postures.area_ratio > 0.35) & clear)


def with_vowel(name, formants):
    """The default model, aiming at one more vowel, which is as wide as its /ɔ/."""
    targets = MODEL.targets
    own = bs.Targets((name,), [formants], targets.covariances[[targets.index("ɔ")]])
    return replace(MODEL, targets=targets.including([name], own))


def test_aki_is_made_by_the_usual_muscles():
    tokens = bs.plan("aki", seed=0)
    pulling = MODEL.speaker.equilibrium(tokens.commands, mesh=True).forces > 0
    assert pulling[:, 0, HYO].mean() >= 0.9 and pulling[:, 1, STY].mean() >= 0.9
    assert held(tokens) >= 0.98 and tokens.inside().mean(0).min() >= 0.95


@pytest.mark.parametrize("sequence", ["iOi", "k9", "eaE", "Oke", "iE9aOk"])
def test_sequences_are_true_on_the_tongue(sequence):
    tokens = bs.plan(sequence, n=100, seed=1)
    assert held(tokens) >= 0.98 and tokens.inside().mean(0).min() >= 0.95


@pytest.mark.parametrize(
    ("sequence", "kappa_s", "kappa_m"), [("aki", 0.2, 5), ("Oak", 1, 3), ("kO", 0.05, 0)]
)
def test_no_laziness_buys_a_crushed_tongue(sequence, kappa_s, kappa_m):
    assert held(bs.plan(sequence, 60, kappa_s, kappa_m, seed=0)) >= 0.98


def test_the_whole_box_would_fail_that_check():
    anywhere = np.random.default_rng(0).uniform(*MODEL.speaker.bounds.T, (60, 3, 6))
    assert held(replace(bs.plan("aki", 60, kappa_m=0, seed=0), commands=anywhere)) < 0.8


def test_emcee_and_the_optimisers_keep_to_the_domain():
    assert held(bs.plan("ak", 40, seed=0, sampler="emcee")) >= 0.98
    assert held(MODEL.maximum("aki", starts=10, seed=0)) == 1
    for optimiser in "constrained", "descent":
        assert held(MODEL.geppeto("aki", 10, seed=0, optimiser=optimiser)) == 1


def test_a_french_o_never_goes_through_the_pharynx_wall():
    model = with_vowel("o", [383, 793, 2283])
    report = bs.reach(model.targets).loc["o"]
    assert MODEL.speaker.equilibrium(report[list(bs.MUSCLES)].to_numpy(float)).admissible
    try:
        assert held(model.plan("o", seed=0)) >= 0.98
    except bs.UnreachableError:
        assert report.distance > 2


def test_a_french_u_is_refused_or_shown_to_miss():
    try:
        tokens = with_vowel("u", [315, 764, 2027]).plan("u", seed=0)
    except bs.UnreachableError as error:
        assert "no lips" in str(error)
    else:
        assert f"{tokens.inside().mean():.0%} inside" in tokens.plot().get_title()


@pytest.mark.parametrize("kappa_m", [0, 1])
def test_a_factor_of_booleans_allows_and_forbids(kappa_m):
    def long_verticalis(commands, phoneme, position):
        return commands[:, 4] > 30

    tokens = bs.plan("ak", kappa_m=kappa_m, seed=0, factors=[long_verticalis])
    assert 30 < tokens.commands[..., 4].min() < 30.5


def test_each_segment_may_have_its_own_kappa_s(tmp_path):
    tokens = bs.plan("aaa", 400, [0.05, 0.2, 0.8], kappa_m=0, seed=0)
    for position, kappa_s in enumerate(tokens.kappa_s):
        alone = bs.plan("a", 400, kappa_s, seed=1).predicted[:, 0].std(0)
        assert np.allclose(tokens.predicted[:, position].std(0), alone, rtol=0.2)
    tokens.save(tmp_path / "a.npz")
    assert bs.Tokens.load(tmp_path / "a.npz").kappa_s == (0.05, 0.2, 0.8)
    with pytest.raises(ValueError, match="one for each of the 3"):
        bs.plan("aki", kappa_s=[0.1, 0.2])


@pytest.mark.parametrize("method", ["geppeto", "maximum"])
def test_the_optimiser_honours_every_kind_of_goal(method):
    wishes = {
        "goals": {"a": bs.Limit("HYO", lambda hyo: hyo - 48), 1: bs.Goal("VER", lambda v: v > 25)},
        "factors": [lambda commands, *_: -50 * (commands[:, 1] - 64) ** 2],
    }
    best = getattr(MODEL, method)("aki", starts=10, seed=0, **wishes).commands[0]
    assert best[0, HYO] >= 48 and best[1, 4] > 25 and np.allclose(best[:, 1], 64, atol=0.1)


class Hose:
    """The plant of the tutorial: eleven controls, four features and no tongue."""

    controls = [f"r{section}" for section in range(11)]
    bounds = np.tile([4.0, 14.0], (11, 1))
    features = ["F1", "F2", "F3", "margin_kink"]

    def simulate(self, radii):
        formants = bs.tube_formants(1.6, np.pi * (radii / 10) ** 2)
        return np.column_stack([formants, 4.5 - np.sqrt(np.mean(np.diff(radii) ** 2, axis=1))])


def test_another_plant_learns_plans_and_runs_geppeto():
    spread = np.diag([20.0, 60, 90]) ** 2
    targets = bs.Targets(("e", "a"), [[380, 1900, 2600], [640, 1250, 2500]], [spread] * 2)
    model = bs.Model.learn(Hose(), targets, simulations=6000, progress=False)
    tokens, optimal = model.plan("ea", seed=0), model.geppeto("ea", 10, seed=0)
    produced = Hose().simulate(tokens.commands.reshape(-1, 11))
    assert np.mean(targets.distance(["e", "a"], produced[:, :3].reshape(-1, 2, 3)) <= 2.8) > 0.95
    assert np.mean(produced[:, 3] >= 0) > 0.95 and optimal.perimeter[0] < tokens.perimeter.min()
    assert list(tokens.to_frame().filter(regex=r"^r\d")) == Hose.controls
    with pytest.raises(ValueError, match="only a Speaker"):
        tokens.move()
