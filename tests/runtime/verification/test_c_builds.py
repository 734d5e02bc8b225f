"""The C controller in other people's builds."""

import shutil
import subprocess

import pytest
from support.strategies import TWO_PROTOTYPES, equations, every_operator, plain_interface, policy_of

import gpcompile

STRICT = [
    *("-pedantic", "-Wall", "-Wextra", "-Werror", "-Wdouble-promotion", "-Wfloat-equal"),
    *("-Wshadow", "-O2"),
]
NAMES = ["lambda", "float", "sin", "hip angle", "θ", '"""', "*/ /* ??/", "y1", "index", "ends\\"]
SOURCES = ["every.c", "2-leg.c", "idle.c", "rules.c"]
MAIN = """
#include "2-leg.h"
#include "every.h"
#include "idle.h"
#include "rules.h"
int main(void)
{
    return !(every_self_test() && controller_2_leg_self_test() && idle_self_test()
             && rules_self_test());
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    text = "o0 = " + " + ".join(f"i{k}" for k in range(len(NAMES)))
    awkward = policy_of(text, plain_interface(NAMES, ["*/"]))
    policies = [every_operator("cgp"), awkward, equations("o0 = 0.5"), TWO_PROTOTYPES]
    for policy, name in zip(policies, SOURCES, strict=True):
        gpcompile.export(policy, folder / name)
    (folder / "main.c").write_text(MAIN)
    return folder


def run(folder, program, *arguments, succeeds=True):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_controllers_link_together_without_warnings(folder, compiler):
    assert not run(folder, compiler, "-std=c99", *STRICT, "main.c", *SOURCES, "-lm", "-o", "both")
    run(folder, folder / "both")


@pytest.mark.parametrize(("compiler", "cxx"), [("gcc", "g++"), ("clang", "clang++")])
def test_cxx_can_link_them_or_compile_them(folder, compiler, cxx):
    run(folder, compiler, "-std=c99", "-c", *SOURCES)
    objects = [name.replace(".c", ".o") for name in SOURCES]
    for rest in (["-xnone", *objects], SOURCES):
        assert not run(folder, cxx, *STRICT, "-xc++", "main.c", *rest, "-o", "both")
        run(folder, folder / "both")


def test_a_cortex_m4_build_needs_only_float_maths_and_no_ram(folder):
    target = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
    run(folder, "arm-none-eabi-gcc", "-std=c99", *STRICT, *target, "-c", "every.c", "-o", "arm.o")
    symbols = [line.split()[-2:] for line in run(folder, "arm-none-eabi-nm", "arm.o").splitlines()]
    needed = {name for kind, name in symbols if kind == "U"}
    maths = {"sinf", "cosf", "expf", "logf", "sqrtf", "tanhf", "atan2f", "fmodf"}
    assert {"sinf", "tanhf"} <= needed <= maths
    assert {kind for kind, _ in symbols} <= set("UTtr")


def test_fast_math_is_refused_because_it_would_remove_the_fault_flag(folder):
    errors = run(folder, "gcc", "-ffast-math", "-fsyntax-only", "every.c", succeeds=False)
    assert "without -ffast-math" in errors


# Like the Pico SDK's on an RP2040, these take NaN for a number, and sin(inf) for one too.
CARELESS_LIBRARY = """
#include <math.h>
#include <stdio.h>
#include "law.h"
#define CARELESS(name) float __real_##name(float); \\
    float __wrap_##name(float x) { return isfinite(x) ? __real_##name(x) : 1.0f; }
CARELESS(tanhf) CARELESS(sinf) CARELESS(cosf) CARELESS(expf) CARELESS(logf) CARELESS(sqrtf)
float __wrap_fmodf(float x, float y) { return 1.0f; }
float __wrap_atan2f(float y, float x) { return 1.0f; }
int main(void)
{
    const float readings[] = {NAN, INFINITY, 100.0f};
    float action[LAW_ACTIONS];
    for (int r = 0; r < 3; r++) {
        printf("%d", law_act(&readings[r], action));
        for (int k = 0; k < LAW_ACTIONS; k++) printf(" %g", action[k]);
        printf("\\n");
    }
}
"""


def test_a_bad_reading_or_value_gives_the_rest_whatever_the_maths_library_does(tmp_path):
    functions = ["tanh", "sin", "cos", "exp", "log", "sqrt"]
    forms = [f"{name}(huge - huge)" for name in (*functions, "wrap")]
    forms += ["atan2(huge - huge, 2)", "sin(huge)", "cos(huge)", "wrap(huge)"]
    with_limits = ["tanh(-huge)", "exp(-huge) - 1", "-sqrt(huge)", "-log(huge)"]
    lines = [f"o{k} = {form}" for k, form in enumerate(forms + with_limits)]
    policy = equations("\n".join(["huge = exp(i0)", *lines]), 1, len(lines), bound=1.0)
    gpcompile.export(policy, tmp_path / "law.c")
    (tmp_path / "main.c").write_text(CARELESS_LIBRARY)
    wraps = [f"-Wl,--wrap={name}f" for name in (*functions, "fmod", "atan2")]
    run(tmp_path, "gcc", "-fno-builtin", "law.c", "main.c", *wraps, "-lm")
    rows = [list(map(float, x.split())) for x in run(tmp_path, tmp_path / "a.out").splitlines()]
    assert rows[0] == rows[1] == [0] * (1 + len(lines))
    assert rows[2] == [0] * (1 + len(forms)) + [-1] * len(with_limits)
