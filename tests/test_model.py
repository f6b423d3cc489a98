"""Targets, the internal model, GEPPETO, tokens, files and the shipped model."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from bayes_speech.planning.model import Model, plan
from bayes_speech.planning.reach import UnreachableError
from bayes_speech.planning.sequence import perimeter
from bayes_speech.planning.targets import EDGE, FLOOR, Targets
from bayes_speech.planning.tokens import Tokens
from bayes_speech.plant.speaker import Speaker

TARGETS = Targets.default()


@pytest.fixture(scope="module")
def model():
    return Model.default()


@pytest.fixture(scope="module")
def tokens():
    return plan("aki", seed=0)


def test_default_targets_are_the_laboratorys(reference):
    rows = np.genfromtxt(
        reference / "targets.csv", None, delimiter=",", names=True, encoding="utf8"
    )
    for row in rows:
        i = TARGETS.index(row["phoneme"])
        raw = TARGETS.covariances[i] - np.diag(np.square(FLOOR))
        sd = np.sqrt(np.diag(raw))
        ours = [*TARGETS.means[i], *sd, *(raw / np.outer(sd, sd))[np.triu_indices(3, 1)]]
        assert ours == pytest.approx(row.tolist()[1:])


@given(st.floats(1e-3, 50), st.lists(st.floats(0, 6000), min_size=3, max_size=3))
def test_categorisation_is_bayes_rule_however_far_the_sound(kappa_s, sound):
    regions = zip(TARGETS.means, TARGETS.covariances, strict=True)
    logs = [multivariate_normal(mean, kappa_s * cov).logpdf(sound) for mean, cov in regions]
    logs.append(-np.log(np.diff(TARGETS.box).prod()))
    ours = [TARGETS.log_probability(p, sound, kappa_s) for p in (*TARGETS.phonemes, "00")]
    assert ours == pytest.approx(logs - logsumexp(logs), rel=1e-9, abs=1e-9)


def test_an_inventorys_own_labels_win_over_aliases():
    own = Targets(("E", "ɛ", "o", "e", "œ", "aː"), TARGETS.means[:6], TARGETS.covariances[:6])
    assert own.parse("Eɛ œ o e aː") == ("E", "ɛ", "œ", "o", "e", "aː")


@pytest.mark.parametrize("sequence", ["", "//", [], None, 3, ["ak"], "a?", {"a"}, [["a"]], b"aki"])
def test_bad_sequences_are_named(sequence):
    with pytest.raises(ValueError, match="sequence"):
        plan(sequence)


@pytest.mark.parametrize(
    "change",
    [
        {"phonemes": tuple("aaeiouy")},
        {"means": np.zeros((6, 3))},
        {"means": np.full((7, 3), np.nan)},
        {"covariances": np.zeros((7, 3, 3))},
        {"box": np.zeros((3, 2))},
        {"no_phoneme_weight": -1},
    ],
)
def test_bad_targets_are_named(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(TARGETS, **change)


@pytest.mark.parametrize(
    "name, value",
    [("n", 0), ("n", 2.5), ("n", 10**12), ("kappa_s", 0), ("kappa_m", np.nan), ("seed", -1)],
)
def test_bad_plan_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        plan("aki", **{name: value})


def test_a_whole_text_is_refused_without_filling_the_memory():
    with pytest.raises(ValueError, match="at most 200 phonemes; got 150,000"):
        plan("aki" * 50_000)


def test_network_is_the_same_in_any_batch_and_nearly_so_in_either_precision(model):
    commands = np.random.default_rng(0).uniform(*model.speaker.bounds.T, (70_000, 6))
    together = model.internal(commands)
    for rows in 0, slice(255, 290), slice(65_000, None, 7), slice(0):
        assert np.array_equal(model.internal(commands[rows]), together[rows])
    assert np.abs(model.internal.fast(commands) - together).max() < 0.1


def test_shipped_model_matches_the_plant(model):
    """On failure, learn it again with the command in the model's notebook."""
    speaker = Speaker.default()
    probes = np.random.default_rng(1).uniform(*speaker.bounds.T, (300, 6))
    assert np.allclose(model.speaker.bounds, speaker.bounds)
    assert np.allclose(model.speaker.formants(probes), speaker.formants(probes), atol=0.1)
    for name in "means", "covariances", "box":
        assert np.allclose(getattr(model.targets, name), getattr(TARGETS, name))
    report = replace(model, speaker=speaker).errors(300, seed=1).drop("overall")
    assert (report.inside >= 0.98).all() and (report.error_sd < 0.3).all()


def test_learning_is_seeded_and_survives_a_target_out_of_reach(model):
    means = np.array([TARGETS.means[TARGETS.index("a")], [1500, 4000, 6000]])
    targets = Targets(("a", "far"), means, TARGETS.covariances[[3, 3]])
    first, second = (
        Model.learn(model.speaker, targets, 3, simulations=2000, progress=False) for _ in range(2)
    )
    for mine, again in zip(first.internal.networks, second.internal.networks, strict=True):
        assert np.array_equal(mine.weights, again.weights)
    assert first.errors(20).inside.isna().to_dict() == {"a": False, "far": True, "overall": True}
    with pytest.raises(UnreachableError, match="/far/"):
        first.geppeto(["a", "far"])


@pytest.mark.parametrize("sequence, rule", [("eO", "cycle"), ("kaEi", "chain"), ("9ika", "pairs")])
def test_slsqp_cannot_improve_on_geppeto(model, sequence, rule):
    ends = model.geppeto(sequence, starts=20, seed=0, rule=rule)
    assert len(ends) >= 18 and ends.inside(predicted=True).all()
    assert (np.diff(ends.perimeter) >= 0).all()

    def room(x):
        return EDGE - model.targets.distance(ends.phonemes, model.internal(x.reshape(-1, 6)))

    def margins(x):
        return model.internal(x.reshape(-1, 6), ["margin_area", "margin_wall"]).ravel()

    polished = minimize(
        lambda x: perimeter(x.reshape(-1, 6), rule),
        ends.commands[0].ravel(),
        bounds=np.tile(model.speaker.bounds, (len(ends.phonemes), 1)),
        constraints=[{"type": "ineq", "fun": limit} for limit in (room, margins)],
    )
    assert polished.fun == pytest.approx(ends.perimeter[0], abs=0.01)


def test_geppeto_brings_every_position_of_a_long_sequence_inside(model):
    assert len(model.geppeto("aki9OEe" * 7, starts=4, seed=0)) == 4


def test_geppeto_gives_a_repeated_phoneme_one_command(model):
    there_and_back = model.geppeto("ik", 20, 0).perimeter[0]
    assert model.geppeto("iki", 20, 0).perimeter[0] == pytest.approx(there_and_back, abs=0.01)
    assert model.geppeto("a", 5, 0).perimeter.tolist() == [0] * 5


@pytest.mark.parametrize("kappa_s, kappa_m", [(0.05, 5), (1, 0.2), (0.2, 0)])
def test_no_draw_is_more_probable_than_the_maximum(model, kappa_s, kappa_m):
    peak = model.maximum("Eki", kappa_s, kappa_m, starts=20, seed=0).commands[0]
    draws = model.plan("Eki", 100, kappa_s, kappa_m, seed=0).commands
    heights = model.log_posterior("Eki", [peak, *draws], kappa_s, kappa_m)
    assert heights[0] >= heights.max() - 1e-3


def test_an_unseeded_plan_records_how_to_repeat_it():
    first = plan("a", n=5)
    assert np.array_equal(first.commands, plan("a", n=5, seed=first.seed).commands)
    assert not np.array_equal(first.commands, plan("a", n=5).commands)


def test_sequence_column_reads_back_as_the_same_phonemes(tokens):
    targets = replace(TARGETS, phonemes=("o", "e", "œ", "a", "ai", "i", "$"))
    for phonemes in ("o", "e", "œ"), ("a", "i", "ai"), ("a", "i", "$"):
        relabelled = replace(tokens, targets=targets, phonemes=phonemes)
        assert targets.parse(relabelled.sequence) == phonemes


@pytest.mark.parametrize("sequence, sampler", [("a", "smc"), ("aki", "smc"), ("ak", "emcee")])
def test_tokens_reload_and_reach_arviz(sequence, sampler, tmp_path):
    drawn = plan(sequence, seed=0, sampler=sampler)
    drawn.save(tmp_path / "tokens")
    again = Tokens.load(tmp_path / "tokens")
    assert again.settings == drawn.settings and np.array_equal(again.predicted, drawn.predicted)
    posterior = again.to_arviz().posterior
    assert posterior["predicted"].dims == ("chain", "draw", "position", "formant")
    assert np.array_equal(posterior["commands"].values.ravel(), drawn.commands.ravel())
    with pytest.raises(ValueError, match="open it with Tokens.load"):
        Model.load(tmp_path / "tokens")


def test_no_damage_goes_unnoticed(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    places = [*rng.integers(len(whole), size=40), *(len(whole) - rng.integers(1, 2000, size=60))]
    for place in places:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            survivor = Model.load(path)
        except ValueError as error:
            assert "is damaged" in str(error)
        else:  # a field of the zip that nothing reads, such as a date
            survivor.save(path)
            assert path.read_bytes() == whole


def test_foreign_files_are_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    with np.load(path) as archive:
        entries = dict(archive)
    np.savez(path, **entries | {"targets/means": np.array([{}])})
    with pytest.raises(ValueError, match="allow_pickle=False"):
        Model.load(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(10**7))
    with pytest.raises(ValueError, match="compressed"):
        Model.load(path)
    header = json.loads(entries["header"].item()) | {"format_version": 3, "package_version": "9.0"}
    np.savez(path, header=json.dumps(header))
    with pytest.raises(ValueError, match="newer bayes_speech 9.0"):
        Model.load(path)
    with pytest.raises(FileNotFoundError):
        Model.load(tmp_path / "absent.npz")
