"""Search builds no integrator that feedback cannot stop, and no operator that is not allowed."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.memory import timed

from gpcompile.compiler.ir.graph import inputs_read, prune
from gpcompile.search.distillation.least_squares import Demonstrations
from gpcompile.search.distillation.structure import Student
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune import shapes
from gpcompile.search.evolution.grow_prune.drift import measure_drift
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.settings import GrowPruneSettings
from gpcompile.search.laws import initial
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.model import find_integrals, graph_with, tuned

SAMPLES = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)
INTERFACE = timed("", 3, 1).interface


def with_an_integrator(sources):
    """The observations 1 and 2 are commands."""
    model, weights = initial.idle_model(3, 1)
    features = shapes.Features(replace(model, commands=(1, 2)), weights, [], {}, SAMPLES, 1, 0.01)
    shape = shapes.build_shape(features, sources, ["integrator"], np.random.default_rng(0))
    return descent.begin(*shape, 0.3, 0.3)


def test_commands_alone_get_no_integrator():
    assert not find_integrals(with_an_integrator([1, 2]).model)
    assert find_integrals(with_an_integrator([0, 1]).model)


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(0, 16))
def test_pruning_leaves_feedback_in_every_integrator(seed, size):
    lineage = with_an_integrator([0, 1, 2])
    rng = np.random.default_rng(seed)
    # Pruning would rather lose the terms on the one sensor than any other.
    worth = [1e-3 if term.source == 0 else 1 for term in tuned(lineage.model)]
    mean = worth * rng.normal(size=len(worth))
    lineage = replace(lineage, distribution=replace(lineage.distribution, mean=mean))
    cut = descent.end_round(descent.shrink(lineage, rng, size), Plan())
    graph = graph_with(cut.model, cut.distribution.mean)
    for node in graph.nodes:
        assert node.op != "integral" or 0 in inputs_read(prune(graph.nodes, node.args[:1])[0])


@pytest.mark.parametrize(
    ("reward", "integral", "decline"),
    [
        (lambda t: 1 - np.exp(-t), lambda t: 1 - np.exp(-t), None),  # it settles
        (lambda t: 1 - 1 / (1 + t), lambda t: t, None),  # it grows, and helps
        (lambda t: 1 + 0 * t, lambda t: t, 0),  # it ramps, with no harm so far
        (lambda t: 1 - 0.02 * t, lambda t: 1, pytest.approx(9)),
    ],
)
def test_a_long_run_tells_drift_from_settling(reward, integral, decline):
    def play(steps):
        total = reward(np.arange(steps) / 100).sum()
        return SimpleNamespace(
            returns=np.array([[total]]),
            lengths=np.array([[steps]]),
            memories=np.array([[[integral(steps / 100)]]]),
        )

    assert measure_drift(play, 100, [0]) == decline


@pytest.mark.parametrize("allowed", [("add", "mul"), ("add", "mul", "tanh", "sin", "cos")])
def test_random_shapes_have_just_the_operators_that_are_allowed(allowed):
    rng = np.random.default_rng(0)
    first = initial.idle_model(3, 1)
    features = shapes.survey(first, Frame(INTERFACE), allowed, 2, lambda *_: SAMPLES, rng)
    models = [shapes.random_shape(features, allowed, rng)[0] for _ in range(30)]
    used = {unit.op for model in models for unit in model.units.values()}
    assert used - {"input", "sum", "phase"} == set(allowed) - {"add"}


def test_distillation_tries_hidden_units_unless_tanh_is_not_allowed():
    data = Demonstrations(SAMPLES, SAMPLES[:, :1], np.arange(len(SAMPLES)) == 0)
    default = GrowPruneSettings(task="", algorithm="default")
    assert ("neuron",) * 3 in Student(INTERFACE, default, data, 0).recipes
    plain = replace(default, operators=("add", "mul"))
    assert Student(INTERFACE, plain, data, 0).recipes == [("product",)]
