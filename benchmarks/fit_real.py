"""`fit` on recordings of three real rigs, beside a plain script that does the same in MuJoCo.

    python benchmarks/fit_real.py LOGS [--no-baseline]

LOGS has the folders double_pendulum (with guess.toml and mapping.toml), qube and xl330.
docs/reference/fit.md says whose they are. Both fits run on one core, and all models are judged in
plain MuJoCo.
"""

import argparse
import tempfile
import time
from pathlib import Path

import mujoco
import mujoco.rollout
import numpy as np
import scipy.optimize
from markdown_tables import print_table

import gpcompile
from gpcompile.runtime.tasks import resolve
from gpcompile.search.fitting.fitting import identify, prepare
from gpcompile.search.fitting.model_file import render_model
from gpcompile.search.fitting.subject import read_subject

RIGS = Path(__file__).with_name("rigs")
PERIOD, WINDOW, LEAD = 0.002, 250, 20
STRIDES = {"windows end to end": WINDOW, "a window from every 10th row": 10}
# Masses, the lower centre of mass, inertias, and then for each joint its armature, damping and
# friction, the elbow motor's strength, and the delay. The first are the rig's authors' values.
PUBLISHED = [0.52346, 0.62557, 0.25569, 0.010949, 0.009972, 0.00226, 0.00226, 0.001, 0.001]
PUBLISHED += [0.251, 0.188, 1, 0]
GUESSED = [0.68, 0.438, 0.294, 0.0164, 0.006, 0.00226, 0.00226, 0.01, 0.01, 0.07, 0.07, 1, 0.003]


def cut(paths, stride=WINDOW):
    """Return each window's logged states, and its torques from LEAD rows earlier."""
    states, torques = [], []
    for path in paths:
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        for at in range(LEAD, len(table) - WINDOW - 1, stride):
            states.append(table[at : at + WINDOW + 1, 1:5])
            torques.append(table[at - LEAD : at + WINDOW, 5:7])
    return np.array(states), np.array(torques)


def miss(model, delay, states, torques):
    """Return the errors of the angles at every 10th row, from the logged state and open loop."""
    whole, part = divmod(min(delay / PERIOD, LEAD - 2), 1)
    first = LEAD - int(whole)
    late = (1 - part) * torques[:, first:][:, :WINDOW] + part * torques[:, first - 1 :][:, :WINDOW]
    starts = np.c_[np.zeros(len(states)), states[:, 0]]
    played = mujoco.rollout.rollout(model, mujoco.MjData(model), starts, late)[0]
    return (played[:, 9::10, 1:3] - states[:, 10::10, :2]).ravel()


def load_plain(folder):
    spec = mujoco.MjSpec.from_file(str(folder / "guess.xml"))
    for joint in spec.joints:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    return spec.compile()


def vary(model, values):
    """Return the model with these values, and the delay."""
    model.body_mass[1:], model.body_ipos[2, 2] = values[:2], -values[2]
    model.body_inertia[1:, :2] = np.reshape(values[3:5], (2, 1))
    model.dof_armature, model.dof_damping, model.dof_frictionloss = np.reshape(values[5:11], (3, 2))
    model.actuator_gainprm[1, 0] = values[11]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model, values[12]


def fit_plainly(folder, paths):
    """The baseline: SciPy's least squares around mujoco.rollout, as mujoco.sysid has it."""
    model, windows = load_plain(folder), cut(paths)
    began = time.process_time()
    found = scipy.optimize.least_squares(
        lambda x: np.r_[miss(*vary(model, GUESSED * np.exp(x)), *windows), 0.02 * x],
        np.zeros(len(GUESSED)),
        loss="soft_l1",
        f_scale=0.05,
        max_nfev=20,
    )
    return vary(model, GUESSED * np.exp(found.x)), time.process_time() - began


def fit_with_gpcompile(folder, paths):
    """The time leaves out loading and compiling."""
    task = folder / "guess.toml"
    subject = read_subject(resolve(str(task)), task, paths, folder / "mapping.toml", None)
    problem, reported = prepare(subject, threads=1)
    began = time.process_time()
    coordinates = identify(subject, problem, reported).coordinates
    seconds = time.process_time() - began
    text = render_model(subject, problem.variants, coordinates, folder)
    return (mujoco.MjModel.from_xml_string(text), float(problem.delay_at(coordinates))), seconds


def compare_on_double_pendulum(folder, with_baseline):
    paths = sorted(folder.glob("*.csv"))
    methods = {
        "the guess": lambda folder, _: (vary(load_plain(folder), [*GUESSED[:-1], 0]), 0),
        "the authors' model": lambda folder, _: (vary(load_plain(folder), PUBLISHED), 0),
        "`gpcompile fit`": fit_with_gpcompile,
    } | ({"SciPy around `mujoco.rollout`": fit_plainly} if with_baseline else {})
    yield "model", *STRIDES, "processor time for a fit"
    for name, method in methods.items():
        fits = [method(folder, [x for x in paths if x != left_out]) for left_out in paths]
        seconds = np.mean([x[1] for x in fits])
        cells = []
        for stride in STRIDES.values():
            errors = [miss(*x[0], *cut([y], stride)) for x, y in zip(fits, paths, strict=True)]
            cells.append(f"{np.sqrt(np.mean(np.concatenate(errors) ** 2)):.3f}")
        yield name, *cells, f"{seconds:.1f} s" if seconds else ""


def fit_other_rigs(folder):
    yield "rig", "open loop for", "observation", "held-out RMS error before", "after"
    for rig, mapping in (("qube", RIGS / "qube_mapping.toml"), ("xl330", None)):
        logs = sorted((folder / rig).glob("*.csv"))
        with tempfile.TemporaryDirectory() as out:
            found = gpcompile.fit(RIGS / f"{rig}.toml", logs, out, mapping=mapping)
        for name, before in found.before.items():
            yield rig, f"{found.horizon:.2f} s", name, f"{before:.3f}", f"{found.after[name]:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    double_pendulum = arguments.logs / "double_pendulum"
    print_table(compare_on_double_pendulum(double_pendulum, not arguments.no_baseline))
    print_table(fit_other_rigs(arguments.logs))


if __name__ == "__main__":
    main()
