"""How wrong the model may be."""

from pathlib import Path

from msgspec import structs

from gpcompile.api.players import NetworkOptions, interface_of, load_either, player_for
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import append_checksum, check_replaceable, write_generated
from gpcompile.compiler.limits import check_count, check_seed
from gpcompile.compiler.policy.conditions import KINDS, ConditionSource
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.text import task_label
from gpcompile.compiler.views.margin_chart import margin_chart
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.judge import Judge, Margins
from gpcompile.runtime.tasks import task_of


class Stress(Margins, frozen=True):
    task: str
    episodes: int  # for each value that was tried
    picture: str | None


# Only the user knows which body carries a load, or which sensor is slow or loses readings.
_IF_TRAINED = ("dropout", "every", "jitter", "added_mass")


def stress(
    policy: Policy | PathLike,
    output: PathLike | None = None,
    *,
    episodes: int = 32,
    seed: int = 0,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
    conditions: ConditionSource | None = None,
    network: NetworkOptions = None,
    trust: bool = False,
) -> Stress:
    """Find how far each condition can go, with the other trained ones at their worst.

    A policy that mostly fails has no margins. `output` is an SVG file for a picture of it. The
    other arguments are as for `evaluate`.
    """
    loaded = load_either(policy, network)
    path = None if output is None else Path(output)
    check_count("episodes", episodes, 2, 10_000)
    check_seed(seed)
    if path and path.suffix.lower() != ".svg":
        raise InputError(f"{path}: the picture's name ends in .svg.")
    if path:
        check_replaceable(path)
    resolved = task_of(interface_of(loaded), task, backend, trust=trust, conditions=conditions)
    player = player_for(loaded, resolved)
    opened = open_engine(resolved, engine.lower(), width=2 * episodes)
    trained = {condition.kind for condition in resolved.conditions}
    kinds = [kind for kind in KINDS if kind in trained or kind not in _IF_TRAINED]
    result = Judge(resolved, opened, seed, episodes).margins(player, episodes, kinds)
    if path:
        chart = margin_chart(f"Margins on {task_label(resolved.name)}", result.margins)
        write_generated({path: append_checksum(chart, "<!-- gpcompile checksum: {} -->\n")})
    picture = None if path is None else str(path)
    return Stress(**structs.asdict(result), task=resolved.name, episodes=episodes, picture=picture)
