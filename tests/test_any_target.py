"""The sampler on targets that have nothing to do with speech, and whose answers are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln
from scipy.stats import truncnorm

from bayes_speech.sampling.draws import discrepancy
from bayes_speech.sampling.initialisation import ClusterGraph
from bayes_speech.sampling.proposals import Proposal, broad
from bayes_speech.sampling.smc import smc
from bayes_speech.sampling.target import Rings, edge_cost

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LIMIT = 4.5  # standard errors, for the worst of some dozens of comparisons


class Kite:
    """Position 0 is standard normal in 11 controls, and the others hang from it in a chain.

    Each side is then independent of the others, with a Gamma(11, 1 / weight) length.
    """

    bounds, edges = np.tile([-60.0, 60.0], (11, 1)), np.array([[0, 1], [1, 2]])
    kinds, attractive, ceiling = "abc", True, 0.0

    def __init__(self, weights):
        self.weights = np.array(weights)

    def __len__(self):
        return 3

    def log_segments(self, commands, positions):
        return -0.5 * np.sum(commands**2, axis=-1) * np.equal(positions, 0)

    def log_whole(self, commands, cost):
        return -cost


def with_sides(plans):
    sides = np.linalg.norm(np.diff(plans, axis=1), axis=2)
    return np.column_stack([plans.reshape(len(plans), -1), sides])


def fly(kite, rng):
    rough = Proposal.fitted(rng.normal(0, 4, (11, 2000)), kite.bounds, rng, components=1)
    return smc(kite, 1000, rng, lambda: None, lambda *_: rough)


def test_eleven_controls_and_unequal_edges_match_the_closed_form():
    kite, rng = Kite([0.9, 4.0]), np.random.default_rng(0)
    draws = fly(kite, rng)
    steps = rng.normal(size=(20_000, 3, 11))
    lengths = rng.gamma(11, 1 / kite.weights, (20_000, 2))
    steps[:, 1:] *= (lengths / np.linalg.norm(steps[:, 1:], axis=2))[..., None]
    assert discrepancy(with_sides(draws.commands), draws.ess, with_sides(steps.cumsum(1))) < LIMIT


def test_the_evidence_of_eleven_controls_and_loose_edges_matches_the_closed_form():
    """With an edge of 4 per mm it falls about 2 nats short, as the sampler's notebook says."""
    kite = Kite([1.0, 0.7])
    draws = fly(kite, np.random.default_rng(0))
    log_sphere = math.log(2) + 5.5 * math.log(math.pi) - gammaln(5.5)
    log_sides = np.sum(log_sphere + gammaln(11) - 11 * np.log(kite.weights))
    evidence = 5.5 * math.log(2 * math.pi) + log_sides - 33 * math.log(120)
    assert abs(draws.log_evidence - evidence) < LIMIT * draws.log_evidence_error < 2


class Pressed(Rings):
    """Each control wants to be at 3 mm, give or take 1, and is forbidden above 0."""

    def log_segments(self, commands, positions):
        return np.where((commands < 0).all(-1), -0.5 * np.sum((commands - 3) ** 2, -1), -np.inf)


def test_a_long_sequence_pressed_against_a_hard_edge():
    """Three quarters of the box are forbidden, and so is much of any Gaussian proposal."""
    target = Pressed.of(np.arange(40).reshape(20, 2), weights=0)
    draws = smc(
        target, 200, np.random.default_rng(0), lambda: None, lambda *_: broad(target.bounds)
    )
    exact = truncnorm(-np.inf, -3, loc=3)
    assert draws.commands.max() < 0
    assert abs(draws.commands.mean() - exact.mean()) < LIMIT * exact.std() / np.sqrt(40 * draws.ess)
    one = math.sqrt(2 * math.pi) * math.erfc(3 / math.sqrt(2)) / 2 / 30
    assert abs(draws.log_evidence - 40 * math.log(one)) < LIMIT * draws.log_evidence_error < 2


def test_mode_search_may_end_just_beyond_a_hard_edge():
    def beyond(graph, rng):
        return np.array([[[1e-6, -12.0]] * 2]), np.zeros((1, 2))

    target, rng = Pressed.of([[0, 0], [1, 1]], weights=1), np.random.default_rng(0)
    draws = smc(target, 100, rng, lambda: None, lambda *_: broad(target.bounds), beyond)
    assert -3 < draws.commands.min() and draws.commands.max() < 0


@given(st.lists(st.integers(0, 2), min_size=1, max_size=8), st.booleans(), st.integers(0, 1000))
def test_the_links_of_a_chain_or_cycle_cost_what_its_edges_do(kinds, closed, seed):
    rng = np.random.default_rng(seed)
    target = Rings.of(np.column_stack([kinds, kinds]), rng.uniform(0.1, 2, len(kinds)))
    if not closed:
        target = replace(target, edges=target.edges[:-1], weights=target.weights[:-1])
    graph = ClusterGraph.of(target)
    places = rng.normal(size=(len(graph.nodes), 4))
    by_links = np.sum(graph.links * np.linalg.norm(places[:, None] - places, axis=2)) / 2
    assert np.isclose(by_links, edge_cost(places[graph.owners], target.edges, target.weights))
