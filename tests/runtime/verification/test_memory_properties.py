"""Programs with memory, over sequences of calls: the interpreter, the engines and every target."""

import functools
import tempfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.controllers import few_vectors, unformatted  # noqa: F401
from support.memory import EVERYTHING, KINDS, policies_with_memory, timed
from support.planting import plant, plant_in_template
from support.toys import exactly, toy

import gpcompile
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir import expansion
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime import bytecode
from gpcompile.runtime.interpreter import interpret_calls
from gpcompile.runtime.simulator import Outcome
from gpcompile.runtime.verification.sequences import CALLS, sequences_for
from gpcompile.runtime.verification.verify import (
    first_disagreement,
    reference_with_memory,
    run_with_memory,
)

SEQUENCES = sequences_for(2, 32)  # which is also how many single calls Python makes at once
ENGINES = ("native", "cuda", "xla")

pytestmark = pytest.mark.usefixtures("few_vectors", "unformatted")


def readings(xp, count):
    """Exact in any arithmetic. An episode has no bad reading, but one is as large as is good."""
    saws = [count * step - 4 * xp.floor(count * step / 4) - 2 for step in (0.375, 0.0625)]
    return xp.stack([xp.where(count == 60, 1e9, saws[0]), saws[1]], axis=-1)


@functools.cache
def engine_named(name):
    def step(observation, action):
        count = observation[2:] + 1
        reward = action[0] + 0.37 * action[1]
        return jnp.hstack([readings(jnp, count[0]), count]), Outcome(reward, False, True)

    return exactly(name, toy(3, 2, lambda key: jnp.array([-2.0, -2.0, 0.0]), step))


def hold_engines(policy, engines):
    calls = np.float32(readings(np, np.arange(CALLS, dtype=np.float32)))
    actions = interpret_calls(policy, calls)[0]
    # Beside one without memory, and with more episodes than lanes, so that lanes are used again.
    programs = bytecode.encode([graph_of(timed("o0 = i0\no1 = i1")), graph_of(policy)], 3)
    for name in engines:
        for steps in (3, CALLS):
            returns = (
                engine_named(name).run(programs, np.arange(40, dtype=np.uint64), steps).returns
            )
            expected = (actions[:steps] @ [1, 0.37]).sum()
            np.testing.assert_allclose(returns[1], expected, atol=2e-3, err_msg=f"{name} disagrees")
    actor = bytecode.actor_of(graph_of(policy), 2)
    with np.errstate(all="ignore"):
        played = np.clip(np.nan_to_num([actor(call[None])[0] for call in calls]), -1, 1)
    np.testing.assert_array_equal(played, actions, err_msg="the actor disagrees")


def hold_targets(policy, targets):
    reference, imported = reference_with_memory(policy, SEQUENCES), {}
    for target in targets:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "law" + TARGETS[target].suffix)
            gpcompile.export(policy, path, target=target)
            whole, output = run_with_memory(reference, path)
            row = first_disagreement(whole, output)
            assert row is None, f"{target} disagrees at {whole.observations[row]}"
            assert output.fault is None, f"{target} disagrees: {output.fault}"
            again = gpcompile.import_policy(path)
            imported[again.source, again.interface] = again
    for again in imported.values():  # which is one, if all targets have the same comment
        np.testing.assert_equal(
            interpret_calls(again, SEQUENCES), interpret_calls(policy, SEQUENCES)
        )
        assert listing_of(again).equation_texts() == listing_of(policy).equation_texts()
    return whole.bounds.tight[len(reference.observations) :].mean()


@pytest.mark.parametrize("kind", KINDS)
def test_engines_targets_and_docstrings_agree_with_the_interpreter(kind, stand_in):
    shares = []

    @settings(max_examples=settings().max_examples // 8)
    @given(st.booleans().flatmap(lambda x: st.tuples(policies_with_memory(kind, x), st.just(x))))
    def agree(drawn):
        policy, exact = drawn
        shares.append(hold_targets(policy, TARGETS))
        if exact:
            hold_engines(policy, ENGINES)

    agree()
    assert np.mean(shares) > 0.85


def test_they_agree_on_a_law_with_everything(stand_in):
    assert hold_targets(timed(EVERYTHING), TARGETS) > 0.85
    hold_engines(timed(EVERYTHING), ENGINES)


def test_engines_start_anew_after_an_overflow(stand_in):
    hold_engines(timed("o0 = integral(i1, 1)\no1 = prev(1e30 * i0) > 0"), ENGINES)


def test_engines_keep_the_remainder_of_a_sum(stand_in):
    law = "total = integral(where(prev(1), 0.001, 30000), 1000)\no0 = 100 * (total - 300)\no1 = 0"
    policy = timed(law)
    assert interpret_calls(policy, np.zeros((CALLS, 2)))[0][-1, 0] == pytest.approx(
        0.199, abs=0.004
    )
    hold_engines(policy, ENGINES)


@pytest.mark.slow
@pytest.mark.usefixtures("stand_in")
@given(policies_with_memory(exact=True))
def test_more_programs_on_the_engines(policy):
    hold_engines(policy, ENGINES)


_RESET = "state->{{ name }} = 0.0f;"
TEMPLATE_FAULTS = {
    "a cell keeps its value": (
        "law.c",
        "name), value)",
        "name), value if loop.first else as_value(name))",
    ),
    "reset leaves a cell": (
        "controller.c",
        _RESET,
        _RESET.replace("= 0.0f", "*= {{ loop.last | int }}"),
    ),
    "a bad reading is stored": ("step.c", "    if (ok) {", "    if (ok || !readings_ok) {"),
    "an absurd reading is taken": ("step.c", "max_reading", '"3.4e38f"'),
    "a gap is not counted": ("step.c", "+= 1.0f;", "+= 0.0f;"),
    "the first state is not 0": ("base.py", ".zeros(len(STATE)", ".ones(len(STATE)"),
    "the cells are in another order": ("step.py", "updated.values()", "reversed(updated.values())"),
}


@pytest.mark.parametrize("fault", TEMPLATE_FAULTS)
def test_a_planted_fault_in_a_template_fails_the_property(monkeypatch, fault):
    template, *change = TEMPLATE_FAULTS[fault]
    target = "c" if template.endswith(".c") else "numpy"
    plant_in_template(monkeypatch, f"controllers/{template}.jinja", *change)
    with pytest.raises(AssertionError, match=f"{target} disagrees"):
        hold_targets(timed(EVERYTHING), [target])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("integral", "return y, y", "return last, y"),  # read before its update
        ("integral", "return y, y", "return y, total"),  # it winds up
        # These two show only if the sequences have bad readings, and for the second, two in a row.
        ("rate", 'apply("max", since, one)', "one"),
        ("rate", '"max", since, one', '"max", apply("min", since, self.const(2)), one'),
        ("accumulate", 'apply("add", step, remainder)', "step"),  # it stalls
        ("since", "owner not in self.warm_ups", "True"),  # a nested rate kicks
    ],
)
def test_a_planted_fault_in_a_filter_fails_the_property(monkeypatch, name, old, new):
    plant(monkeypatch, expansion, expansion._Expander, name, old, new)
    with pytest.raises(CheckError, match="differs from its source"):
        hold_targets(timed(EVERYTHING), [])


def test_a_planted_fault_in_the_bytecode_fails_the_property(monkeypatch):
    plant(monkeypatch, bytecode, bytecode, "_instructions", "*cells])", "*cells[::-1]])")
    with pytest.raises(AssertionError, match="native disagrees"):
        hold_engines(timed(EVERYTHING), ["native"])
