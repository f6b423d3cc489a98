"""The figures for other models and sequences, their legibility, and the key to the paper."""

import json
import re
from dataclasses import replace
from itertools import combinations
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import bayes_speech as bs
from bayes_speech.study import figures
from bayes_speech.study.plates import blank, paper_style

NOTEBOOKS = Path(__file__).parents[1] / "nbs"
pytestmark = pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")


@pytest.fixture(scope="module")
def other():
    """Three phonemes with awkward labels, off the paper's slice; the last is out of reach."""
    model = bs.Model.default()
    rows = [model.targets.index(p) for p in "eii"]
    means = model.targets.means[rows] * [[1], [1], [1.6]]
    targets = bs.Targets(("$e$", "=ɪ", "yː"), means, model.targets.covariances[rows])
    return replace(model, targets=targets)


@paper_style()
def faults(figure):
    """The labels that leave the page or run into each other, on flat axes."""
    figure.draw_without_rendering()
    labels = [*figure.texts]
    for ax in figure.axes:
        if ax.name == "3d":
            continue
        labels += [ax.title, *ax.texts, *(ax.legend_.findobj(Text) if ax.legend_ else [])]
        for axis in (ax.xaxis, ax.yaxis) if ax.axison else ():
            low, high = sorted(axis.get_view_interval())
            labels += [axis.label]
            labels += [t.label1 for t in axis.get_major_ticks() if low <= t.get_loc() <= high]
    boxes = [
        (t.get_text(), t.get_window_extent()) for t in labels if t.get_visible() and t.get_text()
    ]
    clipped = [
        text for text, box in boxes if figure.bbox.padded(1).count_contains(box.corners()) < 4
    ]
    return clipped + [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)]


def test_the_check_for_labels_can_fail():
    figure = blank(2, 2)
    for x, text in (0.4, "one"), (0.45, "two"), (0.95, "three"):
        figure.text(x, 0.5, text)
    assert faults(figure) == ["three", ("one", "two")]


SMALL = {
    4: {},
    5: {"kappa_s": [1]},
    6: {"n": 200},
    7: {"n": 200},
    8: {"sequence": ["$e$", "=ɪ"] * 6},
    9: {"sequence": ["$e$", "=ɪ"], "n": 20, "kappa_m": 0, "starts": 3},
    10: {"sequence": ["=ɪ"], "n": 20},
    11: {"sequence": ["$e$", "=ɪ"], "n": 20, "kappa_m": [0], "starts": 3},
}


@pytest.mark.parametrize("number", [1, 2, *SMALL])
def test_each_figure_is_legible_for_another_model(other, number):
    plate = getattr(figures, f"figure_{number}")(other, **SMALL.get(number, {}))
    assert len(plate.table) and faults(plate.figure) == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("number", [1, 4, 5, 7])
def test_targets_without_f3_are_drawn(number):
    model = bs.Model.default()
    rows = [model.targets.index(p) for p in "ia"]
    covariances = model.targets.covariances[rows] * np.outer([1, 1, 0], [1, 1, 0])
    covariances[:, 2, 2] = np.inf
    free = replace(model, targets=bs.Targets(("i", "a"), model.targets.means[rows], covariances))
    plate = getattr(figures, f"figure_{number}")(free, **SMALL.get(number, {}))
    assert faults(plate.figure) == [] and not plate.table.isna().any(axis=None)
    if number == 4:  # Bayes' rule, against the density of /00/
        density, rival = plate.table.density, 1 / np.diff(free.targets.box).prod()
        assert np.allclose(plate.table.probability, density / (density + rival), atol=1e-6)


def test_the_slice_follows_the_targets(other):
    table = figures.figure_4(other).table
    assert set(table.F3) == {other.targets.means[0, 2]} and table.probability.max() > 0.99
    assert set(figures.figure_4().table.F3) == {2450}


def test_a_phoneme_out_of_reach_gets_an_empty_row(other):
    plate = figures.figure_7(other, n=200)
    assert set(plate.table.phoneme) == {"$e$", "=ɪ"}
    assert [t.get_text() for t in plate.figure.axes[-1].texts] == ["out of reach"]


def test_editing_a_table_does_not_change_the_next_figure():
    first = figures.figure_6(phonemes="ɛ", n=200).table
    first.loc[:, "count"] = 0
    assert figures.figure_6(phonemes="ɛ", n=200).table["count"].sum() == 6 * 200


def test_written_tables_hold_the_planned_tokens(tmp_path, other):
    open_before = plt.get_fignums()
    folder = tmp_path / "new" / "folder"
    paths = figures.write_figures(folder, other, ["=ɪ"], seed=3, numbers=9, progress=False)
    assert [path.name for path in paths] == ["figure_09.png", "figure_09.pdf", "figure_09.csv"]
    assert [path.read_bytes()[:4] for path in paths[:2]] == [b"\x89PNG", b"%PDF"]
    table = pd.read_csv(paths[2]).query("method != 'constrained'")
    assert set(table.phoneme) == {"'=ɪ"}
    assert np.allclose(table[list(bs.MUSCLES)], other.plan(["=ɪ"], seed=3).commands[:, 0])
    assert plt.get_fignums() == open_before


@pytest.mark.parametrize(
    "argument",
    [
        {"numbers": [12]},
        {"numbers": []},
        {"numbers": "9"},
        {"seed": -1},
        {"model": "m.npz"},
        {"sequence": ""},
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        figures.write_figures(tmp_path / "out", **argument)
    assert not list(tmp_path.iterdir())


def prose(notebook):
    cells = json.loads((NOTEBOOKS / notebook).read_text(encoding="utf-8"))["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def test_each_equation_and_hypothesis_stands_where_the_key_says():
    key, equations, hypotheses = prose("symbols.ipynb"), [], []
    for first, row in re.findall(r"^\| (H\d|\d[\d, ]*) \|(.*)$", key, re.MULTILINE):
        pages = [prose(link) for link in re.findall(r"\((\S+\.ipynb)\)", row)]
        if first.startswith("H"):
            hypotheses.append(first)
            assert pages and all(first in page for page in pages), first
            continue
        for number in first.split(", "):
            equations.append(int(number))
            assert f"\\tag{{{number}}}" in pages[0], number
    assert equations == list(range(1, 19)) and len(set(hypotheses)) == 6


def test_the_names_in_the_key_exist():
    model = bs.Model.default()
    roots = {"model": model, "tokens": model.plan("a", 1), "plant": bs.plant, "Posture": bs.Posture}
    names = re.findall(rf"`({'|'.join(roots)})\.([\w.]+)", prose("symbols.ipynb"))
    assert len(names) > 20
    assert all(attrgetter(name)(roots[root]) is not None for root, name in names)
