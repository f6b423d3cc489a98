"""Files that version 0.1.0 wrote: a model cut to two units, two tokens, and one cell of a sweep."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_speech as bs

FOLDER = Path(__file__).parent / "format_1"


def entries(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").item()), arrays


@pytest.fixture(scope="module")
def model():
    return bs.Model.load(FOLDER / "model.npz")


@pytest.mark.parametrize("name", ["model.npz", "tokens.npz"])
def test_every_entry_survives_loading(model, name, tmp_path):
    (model if name == "model.npz" else bs.Tokens.load(FOLDER / name)).save(tmp_path / name)
    (old_header, old), (new_header, new) = entries(FOLDER / name), entries(tmp_path / name)
    assert (old_header["format_version"], old_header["package_version"]) == (1, "0.1.0")
    assert old_header["settings"].items() <= new_header["settings"].items()
    assert all(np.array_equal(array, new[entry]) for entry, array in old.items())


def test_they_still_mean_what_they_did(model):
    tokens = bs.Tokens.load(FOLDER / "tokens.npz")
    assert (model.seed, tokens.seed, tokens.sequence, tokens.rule) == (7, 3, "aki", "chain")
    assert np.allclose(tokens.perimeter, [39.2796, 36.0319], atol=1e-4)
    k = tokens.commands[0, 1]
    for formants in tokens.formants[0, 1], model.speaker.formants(k):
        assert np.allclose(formants, [233.6, 1569.56, 2393.96], atol=0.02)
    for predicted in tokens.predicted[0, 1], model.internal(k):
        assert np.allclose(predicted, [444.3, 1753.1, 2586.23], atol=0.02)


def test_an_old_model_keeps_plans_within_the_domain(model):
    anywhere = np.random.default_rng(0).uniform(*model.speaker.bounds.T, (400, 1, 6))
    allowed = np.isfinite(model.log_posterior("a", anywhere))
    held = model.speaker.equilibrium(anywhere[:, 0], mesh=True).admissible
    assert held[allowed].mean() > 0.98 and allowed[held].mean() > 0.8


def test_an_old_cell_is_kept_and_not_reused(tmp_path):
    (old,) = shutil.copytree(FOLDER / "cells", tmp_path / "cells").iterdir()
    with ThreadPoolExecutor(1) as thread:
        table = bs.sweep("ai", 0.2, 0, n=4, executor=thread, store=old.parent)
    assert len(list(old.parent.iterdir())) == 2
    assert old.read_bytes() == (FOLDER / "cells" / old.name).read_bytes()
    with np.load(old) as archive:
        rows = pd.DataFrame(archive[old.stem])
    same_cell = ["sequence", "kappa_s", "kappa_m", "token", "phoneme", "seed"]
    assert rows[same_cell].equals(table[same_cell])
