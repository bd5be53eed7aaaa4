import random
from operator import or_

import pytest

from unstall.analysis.graphs import closure
from unstall.analysis.solver import Ledger, Solver


def reachability(edges, ledger=None, asked=None):
    ledger = ledger or Ledger()

    def equation(node):
        ledger.note(node)
        if asked is not None:
            asked.append(node)
        return frozenset([node]).union(*map(reach, edges[node]))

    reach = Solver(ledger).summary(equation, frozenset(), or_)
    return reach


def random_graph(rng, size):
    return {node: rng.sample(range(size), rng.randrange(3)) for node in range(size)}


@pytest.mark.parametrize("seed", range(20))
def test_cycles_settle_on_the_least_answer_in_any_order(seed):
    rng = random.Random(seed)
    edges = random_graph(rng, 150)
    reach = reachability(edges)
    for node in rng.sample(sorted(edges), len(edges)):
        assert reach(node) == set(closure([node], edges.get))


def test_a_long_chain_needs_no_deep_stack_and_few_evaluations():
    length, evaluations = 20_000, []

    def equation(node):
        evaluations.append(node)
        return node == length or reaches_end(node + 1)

    reaches_end = Solver(Ledger()).summary(equation, False, or_)
    assert reaches_end(0)
    assert len(evaluations) <= 3 * length


def test_guesses_that_retract_each_other_end():
    flips = Solver(Ledger()).summary(lambda key: not flips(key), False, or_)
    assert flips("itself") is True


@pytest.mark.parametrize("seed", range(10))
def test_an_edit_retracts_what_rested_on_it_and_nothing_else(seed):
    rng, ledger, asked = random.Random(seed), Ledger(is_live=True), []
    edges = random_graph(rng, 60)
    reach = reachability(edges, ledger, asked)
    for _ in range(20):
        before = {node: reach(node) for node in edges}
        edited = rng.randrange(60)
        edges[edited] = rng.sample(range(60), 2)
        ledger.retract([edited])
        asked.clear()
        assert all(reach(node) == set(closure([node], edges.get)) for node in edges)
        assert set(asked) == {node for node, reached in before.items() if edited in reached}


def test_a_failure_leaves_no_half_answer_behind():
    edges = {0: [1], 1: [0, 2]}
    reach = reachability(edges)
    with pytest.raises(KeyError):
        reach(0)
    edges[2] = []
    assert reach(1) == reach(0) == {0, 1, 2}
