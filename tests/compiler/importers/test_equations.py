"""Equations as people type them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.strategies import equation_texts, equations, finite, observations, policies

import gpcompile
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.limits import MAX_FILE_BYTES, MAX_OPERATIONS
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.interpreter import interpret

CLEAN = "o0 = tanh(i0 - 2 * i1)\no1 = 0.5 * (i2 + i3)\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("equations")


@pytest.fixture(scope="module")
def read(folder):
    def read(text, **options):
        (folder / "law.txt").write_bytes(text.encode())
        return gpcompile.import_policy(folder / "law.txt", **(options or {"observations": 4}))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "# gains\n\no0 = tanh(i0 - 2 * i1)  # x = y\n\n\no1 = 0.5 * (i2 + i3)",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "o1=.5*(i2+i3);o0=tanh(i0-2.*i1);",
        "Balance law, version 2\n\n" + CLEAN,
        CLEAN.upper(),
        CLEAN.replace("\n", "; // a gain of 2\n"),
        "/* was:\no0 = i3\n*/\n% o1 = 0\n// old law; o1 = i0\n" + CLEAN,
        CLEAN.replace("-", "\N{MINUS SIGN}").replace("*", "\N{MULTIPLICATION SIGN}"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}\t"),
        CLEAN.replace(" - ", "\n    - ").replace(" + ", " + \\\n"),
    ],
)
def test_untidy_files_give_the_same_policy(read, text):
    assert replace(read(text), comments={}) == read(CLEAN)


def test_named_intermediates_give_the_same_graph(read):
    named = read(
        "gain = 2\nlean = i0 - gain * i1\nidle = i0\no1 = 0.5 * (i2 + i3)\no0 = tanh(lean)"
    )
    assert graph_of(named) == graph_of(read(CLEAN))
    assert named.source.lines[:3] == ("gain = 2", "lean = i0 - gain * i1", "o0 = tanh(lean)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('o0 = __import__("os")', "line 1, column 17: unexpected '\"'"),
        ("o0 = exit(1)", "line 1, column 6: unknown function 'exit'"),
        ("o0 = i0\no2 = i1", "line 2, column 8: there is no equation for the action o1"),
        ("o0 = 2 * lean\nlean = i0", "line 1, column 10: lean is used before it is defined"),
        ("o0 = o1\no1 = i0", "line 1, column 6: o1 is used before it is defined"),
        ("o0 = i4", "line 1, column 6: i4 does not exist: there are 4 observations"),
        ("\no0 = sinn(i0)", "line 2, column 6: unknown function 'sinn'. Did you mean 'sin'?"),
        ("o0 = i0\no0 = i1", "line 2, column 1: o0 is defined twice"),
        ("i0 = 1\no0 = i0", "line 1, column 1: i0 is an observation"),
        ("o1: i0\no0 = i1", "line 1, column 3: unexpected ':'"),
        ("o0 = 0,5 * i0", "Write decimals with a point"),
        ("o0 = 2 i0", "An operator such as * is missing"),
        ("o0 = np.sin(i0)", "without a prefix"),
        ("o0 = (i0 +\n  i1", "line 2, column 5: a bracket is not closed"),
        ("o0 = i0 ** 0.5", "a power must be a whole number"),
        ("o0 = max(i0)", "max takes two arguments"),
        ("o0 = 1e-50", "too small for float32"),
        ("# nothing", "there are no equations"),
        ("// old law; o0 = i1", "there are no equations"),
        ("if i0 > 0:\n    o0 = 1", "line 1, column 1: equations have no conditions"),
        ("o0 = 1\nelse\no0 = 2", "no conditions"),
        ("o0 = 1 if i0 > 0 else 2", "where(x > 0, a, b)"),
        ("o0 = i0 > 0 ? 1 : 2", "no conditions"),
        ("for k in range(3):\n    o0 = i0", "line 1"),
        ("i0 + 2 * i1\no0 = i2", "line 1"),
        ("i0\N{SUPERSCRIPT TWO}\no0 = i2", "line 1"),
        ("o0 = 0.25 % gain", "unexpected '%'"),
        ("o0 = i0 // 2", "could divide or start a comment"),
        ("o0 = i0 /* gain", "not closed"),
    ],
)
def test_mistakes_are_refused_with_their_place(read, text, message):
    with pytest.raises(gpcompile.InputError) as error:
        read(text)
    assert "law.txt: " in str(error.value)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("0.1 < i0 < 0.5", [0, 0, 1, 0]),
        ("0.5 > i0 > 0.1", [0, 0, 1, 0]),
        ("sign(i0)", [-1, 0, 1, 1]),
        ("i0\N{SUPERSCRIPT TWO}", [4, 0, 0.0625, 9]),
        ("30 * i0 + 5", [-55, 5, 12.5, 95]),  # in its own units, so not clipped to -1 and 1
    ],
)
def test_a_law_is_read_as_its_writer_meant(read, typed, expected):
    policy = read(f"o0 = {typed}", observations=1)
    assert interpret(policy, [[-2], [0], [0.25], [3]])[0].ravel().tolist() == expected


def test_an_error_does_not_repeat_a_huge_number(read):
    with pytest.raises(gpcompile.InputError, match="too large") as error:
        read("o0 = " + "9" * 700_000)
    assert len(str(error.value)) < 400


def test_oversize_files_are_refused_before_parsing(read):
    # The syntax error at the start would be reported if the parser had run.
    with pytest.raises(gpcompile.InputError, match="limit of 50,000 operations"):
        read("o0 = ? " + "+ i0" * (MAX_OPERATIONS + 2))
    with pytest.raises(gpcompile.InputError, match="larger than the limit"):
        read(" " * MAX_FILE_BYTES + CLEAN)


def test_task_names_positions_and_the_clip(read):
    policy = read("slide = hinge_angle + 2 * i3", task="inverted_pendulum")
    assert policy.source.lines == ("slide = hinge_angle + 2 * hinge_velocity",)
    np.testing.assert_array_equal(
        interpret(policy, [[0, 0.25, 0, 0.25], [0, 9, 0, 0]])[0], [[0.75], [1]]
    )


def test_names_without_a_task(read):
    policy = read("left = θ - hip_angle", observations=["θ", "hip angle"], actions=["left"])
    assert names_of(policy.interface.observations) == ("θ", "hip angle")
    assert policy.source.lines == ("left = theta - hip_angle",)


def test_cgpax_adds_its_constants_and_its_tanh(read):
    policy = read("o0 = (|.|(i0)-(i2/i3))\no1 = 0", observations=2, cgpax=True)
    np.testing.assert_allclose(interpret(policy, [-0.6, 5])[0], [np.tanh(0.5), 0], rtol=1e-6)
    with pytest.warns(UserWarning, match="no tanh is added"):
        read("o0 = |.|(i0)")
    with pytest.warns(UserWarning, match="i17 and i18 are read as 0.1 and 1"):
        read("\n".join(f"o{k} = i17" for k in range(6)), task="halfcheetah", cgpax=True)


@given(equation_texts(3, 2), observations(3))
def test_tidying_on_import_changes_no_action(read, text, cases):
    typed = equations(text, 3, 2, bound=1)
    tidied = read(text, observations=3, ranges={"o0": (-1, 1), "o1": (-1, 1)})
    np.testing.assert_equal(interpret(tidied, cases), interpret(typed, cases))


@given(policies(), st.sampled_from(list(TARGETS)), observations(4))
@pytest.mark.slow
def test_a_controllers_own_equations_import_to_the_same_actions(folder, policy, target, cases):
    path = folder / f"law{TARGETS[target].suffix}"
    gpcompile.export(policy, path, target=target)
    cases = cases[:, : len(policy.interface.observations)]
    again = gpcompile.import_policy(path)
    np.testing.assert_array_equal(interpret(again, cases)[0], interpret(policy, cases)[0])


def test_the_text_of_show_imports_with_its_names(read):
    policy = read("slide = tanh(hinge_angle - 0.5)", task="inverted_pendulum")
    again = read(gpcompile.show(policy).text, observations=4)
    assert again.source == policy.source
    with pytest.raises(gpcompile.InputError, match="has 4 observations, but hopper has 11"):
        read(gpcompile.show(policy).text, task="hopper")


@given(finite)
def test_constants_survive_bit_for_bit_in_their_shortest_spelling(value):
    (equation,) = gpcompile.show(equations(f"o0 = {value!r}")).equations
    written = equation.removeprefix("o0 = ")
    assert np.float32(written).tobytes() == np.float32(value).tobytes()
    digits = written.partition("e")[0].replace(".", "").strip("-0")
    if len(digits) > 1:
        with np.errstate(over="ignore"):
            assert np.float32(f"{value:.{len(digits) - 2}e}") != np.float32(value)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("clip(x, -1, y)", lambda x, y: np.minimum(np.maximum(x, -1), y)),
        ("wrap(3 * x)", lambda x, y: np.angle(np.exp(3j * x))),
        ("atan2(y, x)", lambda x, y: np.arctan2(y, x)),
        ("(x <= y) + 2 * (x \u2265 1)", lambda x, y: (x <= y) + 2 * (x >= 1)),
        ("x > 0 or y > 0 and not x < -1", lambda x, y: (x > 0) | ((y > 0) & ~(x < -1))),
        ("x AND y", lambda x, y: (x != 0) & (y != 0)),
        ("-1 <= x < 2", lambda x, y: (x >= -1) & (x < 2)),
        ("where(x, log(x), y)", lambda x, y: np.where(x, np.log(np.abs(x) + (x == 0)), y)),
        (
            "min(x, y, 1) + max(x, 0, y, -x)",
            lambda x, y: np.min([x, y, x * 0 + 1], 0) + np.max([abs(x), y], 0),
        ),
    ],
)
def test_logic_angles_and_choices(text, meaning, tmp_path):
    (file := tmp_path / "law.txt").write_text(f"u = {text}", encoding="utf-8")
    policy = gpcompile.import_policy(file, observations=["x", "y"], actions=["u"])
    x, y = np.reshape(np.meshgrid(*[[-2.5, -1, 0, 0.5, 1, 2]] * 2), (2, -1))
    actions, ok = interpret(policy, np.column_stack([x, y]))
    np.testing.assert_allclose(actions[:, 0], meaning(x, y), atol=1e-6)
    assert ok.all()
