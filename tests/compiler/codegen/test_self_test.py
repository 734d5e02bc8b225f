"""A controller's self-test fails for any one slip in its code that can move an action."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from support.strategies import TWO_PROTOTYPES, equations, policies

import gpcompile
from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.codegen.targets.c import c_compiler
from gpcompile.runtime.verification.cases import ordinary_cases

GALLERY = Path(__file__).parents[3] / "generated"
SWAPS = {"+": "-*", "-": "+*", "*": "/+", "/": "*", "sin(": ["cos("], "cos(": ["sin("]}
SWAPS |= {"tanh(": ["sin("], "minimum(": ["maximum("], "abs(": ["sqrt("]}
SWAPS |= {f"{x}(": [f"(lambda x, y: {x}(y, x))("] for x in ("less", "greater", "divide")}


def slips(text):
    """Edits of the text itself, so that they share nothing with how the vectors were chosen."""
    start = text.index("_SCALES" if "_STATES" in text else "import numpy as np")
    end = text.index("\nOBSERVATIONS = ")
    law = re.sub(r'#.*|""".*"""', lambda found: " " * len(found[0]), text[start:end])
    for found in re.finditer(r"(?<![\w.])\d+\.\d+(?![\de])|(?<= )[-+*/](?= )|[a-z_]+\(", law):
        old = found[0]
        numbers = old[0].isdigit() and [f"({gain * float(old)})" for gain in (-1, 0.9, 1.1)]
        for new in numbers or SWAPS.get(old, ()):
            yield (
                text[: start + found.start()] + new + text[start + found.end() :],
                f"{old} to {new}",
            )


def loaded(text):
    exec(text, module := {})
    return module


def act(module, cases):
    """A law with memory is called from a state in which no value is 0."""
    if "act" in module:
        return module["act"](cases)
    return module["step"](cases, module["initial_state"]() + 1)[0]


def unnoticed(policy):
    """The slips that move an action and pass, and how many move one."""
    text = render(policy, "numpy", "law.py")["law.py"]
    cases, missed, moving = ordinary_cases(len(policy.interface.observations), 512), [], 0
    right = act(loaded(text), cases)
    for edited, what in slips(text):
        module = loaded(edited)
        try:
            module["self_test"]()
        except AssertionError:
            moving += 1
            continue
        if (np.abs(act(module, cases) - right) > 1e-3).mean() > 0.005:
            missed.append(what)
    return missed, moving


@pytest.mark.parametrize("name", ["hopper", "reacher", "swimmer", "walker2d", "ant", "prototypes"])
def test_on_the_gallery(name):
    policy = TWO_PROTOTYPES if name == "prototypes" else gpcompile.load_policy(GALLERY / name)
    missed, caught = unnoticed(policy)
    assert missed == [] and caught > 15


@settings(max_examples=settings().max_examples // 2, phases=[Phase.explicit, Phase.generate])
@example(equations("o0 = i0 - -3.5e16; o1 = -2.23 < i1 + -1e18", 2, 2, bound=1.0))
@example(equations("o0 = where(wrap(abs(i1)), 3, 0)", 2))
@given(policies("equations"))
def test_on_any_equations(policy):
    assert unnoticed(policy)[0] == []


def test_a_flipped_sign_in_the_hoppers_c_fails_it(here):
    gpcompile.export(GALLERY / "hopper", "law.c")
    Path("main.c").write_text('#include "law.h"\nint main(void) { return !law_self_test(); }')
    text, statuses = Path("law.c").read_text(), []
    for source in (
        text,
        text.replace("LEG_VELOCITY * leg_velocity", "LEG_VELOCITY * -leg_velocity", 1),
    ):
        Path("law.c").write_text(source)
        subprocess.run([*c_compiler(), "main.c", "law.c", "-lm", "-o", "main"], check=True)
        statuses.append(subprocess.run("./main").returncode)
    assert statuses == [0, 1]
