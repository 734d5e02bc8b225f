"""What a generated controller costs: time per call, flash, and the time to export it.

    python benchmarks/controller.py [calls] [flash] [commands] [growth]

`calls` needs gcc or clang, and `flash` needs arm-none-eabi-gcc with newlib.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from markdown_tables import print_table

import gpcompile
from gpcompile.compiler.codegen.targets.base import _vectors_of

# Thirty operations, in the shape that evolution favours.
EQUATIONS = """
swing = sin(2.1 * thigh_angle - 0.12 * leg_velocity)
thigh = tanh(1.24 * (thigh_angle + 0.31) - 0.0712 * foot_velocity + 0.4 * swing
    + 3.3 * (torso_height - 1.21))
leg = tanh(0.8 * (leg_angle - 0.2) + swing * forward_velocity - 0.55 * upward_velocity
    + 0.09 * torso_velocity)
foot = tanh(1.2 * (foot_angle + 0.1) - 2.2 * abs(torso_angle) - 1.7 * swing
    + 0.31 * thigh_velocity)
"""

# The paper's PPO policy: four SiLU layers of 32. To be fair to it, only the mean is computed,
# normalisation counts as folded into the first layer, and the loops are laid out to vectorise.
NETWORK = """
#include <math.h>
#include <stdbool.h>

WEIGHTS

#define LAYER(n, m, in, out, w, b)                                  \\
    for (int j = 0; j < m; j++) out[j] = b[j];                      \\
    for (int i = 0; i < n; i++)                                     \\
        for (int j = 0; j < m; j++) out[j] += in[i] * w[i * m + j];
#define SILU(x) for (int j = 0; j < 32; j++) x[j] = x[j] / (1.0f + expf(-x[j]));

bool network_act(const float observation[], float action[])
{
    float a[32], b[32], mean[3];
    LAYER(11, 32, observation, a, w0, b0) SILU(a)
    LAYER(32, 32, a, b, w1, b1) SILU(b)
    LAYER(32, 32, b, a, w2, b2) SILU(a)
    LAYER(32, 32, a, b, w3, b3) SILU(b)
    LAYER(32, 3, b, mean, w4, b4)
    for (int j = 0; j < 3; j++) action[j] = tanhf(mean[j]);
    return true;
}
"""

# The two take turns, and each one's best round counts, so that a busy moment hurts neither.
TIMER = """
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef bool Act(const float *, float *);
Act law_act, network_act;
static float observations[1024][11];

static double nanoseconds(Act *act, int calls)
{
    float action[3];
    const clock_t start = clock();
    for (int k = 0; k < calls; k++) act(observations[k % 1024], action);
    return 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / calls;
}

int main(void)
{
    double law = 1e30, network = 1e30, t;
    for (int k = 0; k < 1024 * 11; k++) observations[k / 11][k % 11] = rand() % 2001 / 1e3f - 1;
    for (int round = 0; round < 15; round++) {
        if ((t = nanoseconds(law_act, 200000)) < law) law = t;
        if ((t = nanoseconds(network_act, 20000)) < network) network = t;
    }
    printf("%f %f", law, network);
}
"""

FIRMWARE = """
#include <stdbool.h>
bool law_act(const float *, float *), law_self_test(void), network_act(const float *, float *);
float observation[11], action[3];
int main(void) { return CALL; }
"""
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-Os"]


def run(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def prepare(folder):
    (folder / "law.txt").write_text(EQUATIONS)
    policy = gpcompile.import_policy(folder / "law.txt", folder / "policy.json", task="hopper")
    gpcompile.export(policy, folder / "law.c")
    generator, arrays = np.random.default_rng(0), []
    for k, (n, m) in enumerate([(11, 32), (32, 32), (32, 32), (32, 32), (32, 3)]):
        for name, size in ((f"w{k}", n * m), (f"b{k}", m)):
            values = ", ".join(f"{x:.6f}f" for x in generator.normal(0, n**-0.5, size))
            arrays.append(f"static const float {name}[] = {{{values}}};")
    (folder / "network.c").write_text(NETWORK.replace("WEIGHTS", "\n".join(arrays)))
    (folder / "timer.c").write_text(TIMER)
    (folder / "firmware.c").write_text(FIRMWARE)
    print(f"The policy has {gpcompile.show(policy).operations} operations.")


def calls(folder):
    yield "time for a call", "law", "network", "ratio"
    for compiler in filter(shutil.which, ("gcc", "clang")):
        for flags in ("-O2", "-O3 -march=native"):
            run(folder, compiler, *flags.split(), "timer.c", "law.c", "network.c", "-lm", "-otimer")
            law, network = map(float, run(folder, folder / "timer").split())
            times = f"{law:.0f} ns", f"{network:,.0f} ns"
            yield f"`{compiler} {flags}`", *times, f"{network / law:.1f}"


def flash(folder):
    def size(*arguments):
        flags = [*CORTEX_M4, "-ffunction-sections", "-fdata-sections"]
        run(folder, "arm-none-eabi-gcc", *flags, *arguments, "-o", "image")
        text, data = run(folder, "arm-none-eabi-size", "image").splitlines()[1].split()[:2]
        return int(text) + int(data)

    def linked(call):
        linking = ["--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections"]
        return size(f"-DCALL={call}", "firmware.c", "law.c", "network.c", "-lm", *linking)

    empty = linked("0")
    yield "flash on a Cortex-M4, with `-Os`", "bytes"
    for label, count in {
        "law and self-test, object file": size("-c", "law.c"),
        "law, linked with newlib's maths": linked("law_act(observation, action)") - empty,
        "law and self-test, linked": linked("law_self_test()") - empty,
        "network, linked": linked("network_act(observation, action)") - empty,
    }.items():
        yield label, f"{count:,}"


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def commands(folder):
    program = Path(sys.executable).with_name("gpcompile")
    yield "command", "seconds, best of three"
    for command in (
        "import law.txt -o policy.json --task hopper",
        "export policy.json -o law.c",
        "export policy.json -o law.py --target jax",
        "export policy.json -o law.py --target numpy",
        *(f"show policy.json --format {name}" for name in ("text", "svg", "latex")),
    ):
        best = min(seconds(run, folder, program, *command.split()) for _ in range(3))
        yield f"`{command}`", f"{best:.2f}"


def long_sum(operations):
    terms = operations // 4
    return " + ".join(f"{1 / terms} * sin(i{k % 3} + {k / 1000})" for k in range(terms))


def deep_chain(operations):
    links = operations // 4
    return "".join(f"sin({k / links} * i1 + 0.5 * " for k in range(links)) + "i0" + ")" * links


def growth(folder):
    """The times to verify include compiling the file and running it on about 2,000 cases."""
    files = {"c": "big.c", "numpy": "big_numpy.py", "jax": "big_jax.py"}
    steps = [f"{step} {target}" for target in files for step in ("export", "verify")]
    yield "shape", "operations", "import", *steps
    for shape in (long_sum, deep_chain):
        for operations in (2500, 5000, 10_000):
            source, policy = folder / "big.txt", folder / "big.json"
            source.write_text(f"o0 = {shape(operations)}")
            times = [seconds(gpcompile.import_policy, source, policy, observations=3)]
            for target, name in files.items():
                _vectors_of.cache_clear()  # as in a command of its own
                times.append(seconds(gpcompile.export, policy, folder / name, target=target))
                times.append(seconds(require_agreement, policy, folder / name))
            yield shape.__name__.replace("_", " "), f"{operations:,}", *(f"{x:.1f}" for x in times)


def require_agreement(policy, file):
    if not (result := gpcompile.verify(policy, file)).passed:
        raise SystemExit(result.summary)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, flash, commands, growth)}
    if not set(sys.argv[1:]) <= set(parts):
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        prepare(Path(name))
        for part in sys.argv[1:] or parts:
            print_table(parts[part](Path(name)))
