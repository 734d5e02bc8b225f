"""The tables that come from the returns in studies/results."""

import csv
import statistics
from collections import defaultdict

from gallery_tables import describe_minutes, describe_size, format_return, load_entry
from markdown_tables import Table
from measure import ROOT

from gpcompile.analysis.report.statistics import mann_whitney

RESULTS = ROOT / "studies/results"
METHODS = {"cgp": "CGP", "lgp": "LGP", "ppo": "PPO", "sac": "SAC"}
METHODS["ppo-default"] = "PPO, our settings"
# The medians of the ten returns that Nadizar, Medvet and Wilson published, in the order of METHODS.
PUBLISHED = {
    "inverted_pendulum": (1000, 1000, 1000, 1000),
    "inverted_double_pendulum": (9475, 9430, 3732, 9378),
    "reacher": (-56, -54, -15, -149),
    "swimmer": (282, 282, 150, 80),
    "hopper": (1129, 1125, 624, 1749),
    "walker2d": (1174, 1129, 585, 3344),
    "halfcheetah": (6386, 6467, 7018, 7148),
}
# Their verdicts on the graphs, against PPO and against SAC.
PUBLISHED_VERDICTS = {
    "inverted_pendulum": ("undecided", "undecided"),
    "inverted_double_pendulum": ("better", "undecided"),
    "reacher": ("worse", "better"),
    "swimmer": ("better", "better"),
    "hopper": ("better", "undecided"),
}
PAPERS_LEVEL = 0.01
GALLERY_ENTRIES = {
    "examples/robots/furuta.toml": "furuta",
    "examples/robots/quadrotor.toml": "quadrotor",
    "examples/robots/balancer.toml": "balancer",
    "hopper": "hopper",
    "playground:CheetahRun": "cheetah_run",
    "playground:BerkeleyHumanoidJoystickFlatTerrain": "humanoid",
}


def read_returns(study: str) -> dict[str, dict[str, list[float]]]:
    returns = defaultdict(lambda: defaultdict(list))
    with (RESULTS / f"{study}.csv").open() as file:
        for row in csv.DictReader(file):
            returns[row["task"]][row["method"]].append(float(row["return"]))
    return returns


def tabulate_medians() -> Table:
    rows = [["task", "seeds", *METHODS.values()]]
    for task, runs in read_returns("paper-cut").items():
        cells = [format_return(statistics.median(runs[x]), 100) for x in METHODS]
        for column, published in enumerate(PUBLISHED.get(task, ())):
            cells[column] += f" ({format_return(published, 100)})"
        rows.append([task, str(len(runs["cgp"])), *cells])
    return rows


def judge_pair(graphs: list[float], networks: list[float]) -> str:
    p, effect = mann_whitney(graphs, networks)
    if p >= PAPERS_LEVEL:
        return "undecided"
    return "better" if effect > 0 else "worse"


def tabulate_verdicts() -> Table:
    returns = read_returns("paper-cut")
    rows = [["task", "graphs against PPO", "graphs against SAC"]]
    for task, published in PUBLISHED_VERDICTS.items():
        runs, cells = returns[task], []
        for network, theirs in zip(("ppo", "sac"), published, strict=True):
            ours = dict.fromkeys(judge_pair(runs[x], runs[network]) for x in ("cgp", "lgp"))
            cells.append(f"{', '.join(ours)} ({theirs})")
        rows.append([task, *cells])
    return rows


def tabulate_networks() -> Table:
    rows = [["task", "PPO", "SAC", "the gallery's law", "of the better network"]]
    rows[0] += ["the law's operations", "the law's core-minutes"]
    for task, runs in read_returns("networks").items():
        name = GALLERY_ENTRIES[task]
        networks = {method: statistics.median(returns) for method, returns in runs.items()}
        ours = load_entry(name).evidence.mean
        cells = [format_return(networks[x]) if x in networks else "" for x in ("ppo", "sac")]
        cells += [format_return(ours), f"{ours / max(networks.values()):.0%}"]
        rows.append([name, *cells, describe_size(name), describe_minutes(name)])
    return rows


TABLES = {
    "paper_medians": tabulate_medians,
    "paper_verdicts": tabulate_verdicts,
    "networks": tabulate_networks,
}
