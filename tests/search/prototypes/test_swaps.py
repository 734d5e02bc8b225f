"""The swap step, against a direct evaluation of what it promises."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpcompile.search.prototypes.swaps import Table, contrast, find_swap


def kernels_and_means(states, table, seen):
    kernels = np.exp(-np.square(seen[:, None] - states).sum(axis=2))
    pulls = kernels * table.weights
    return kernels, pulls @ table.actions / (1 + pulls.sum(axis=1, keepdims=True))


def huddled(rng, size):
    return Table(rng.normal(0, 0.1, (size, 2)), rng.normal(size=(size, 2)), rng.random(size))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([0.002, 0.02, 10]))
def test_a_swap_keeps_its_budget_and_raises_the_contrast(seed, budget):
    rng = np.random.default_rng(seed)
    table, seen = huddled(rng, 5), rng.normal(size=(200, 2))
    swap, states = find_swap(table, seen, budget, np.inf, rng), table.states.copy()
    states[swap.slots] = seen[swap.rows]
    (before, old), (after, new) = (
        kernels_and_means(x, table, seen) for x in (table.states, states)
    )
    assert 0.5 * np.square(new - old).sum(axis=1).mean() < budget
    assert len(set(swap.slots)) == len(set(swap.rows)) == len(swap.slots)
    assert contrast(after) > contrast(before) if len(swap.slots) else swap.next_count == 1
    assert budget < 1 or len(swap.slots) == swap.next_count == 5


def test_contrast_is_the_nearest_kernel_less_the_mean_of_the_nearest_three():
    assert contrast(np.array([[0.0, 1, 0.25, 0.25], [0.5, 0.5, 0.5, 0.5]])) == 0.25


def test_two_prototypes_have_no_contrast_to_raise():
    rng = np.random.default_rng(0)
    assert not len(find_swap(huddled(rng, 2), rng.normal(size=(50, 2)), 10, 2, rng).slots)
