"""Making a finished run's policies ready for a reviewer."""

from collections.abc import Sequence

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.ablation import Ablation
from gpcompile.runtime.engines.base import Engine
from gpcompile.search.evolution.settings import keeps_structure
from gpcompile.search.review import with_review
from gpcompile.search.runs.resume import Request
from gpcompile.search.tidying.tidy import Scope, tidied

_TIDYING = 0.05  # a share of the steps of the search
_LEAST_EPISODES = 500  # where the physics is compiled


def tidied_champion(request: Request, engine: Engine, spent: int, champion: Policy) -> Policy:
    """With no steps `spent`, as after a stop, it is left as it is."""
    method, task, settings, start, _ = request
    if not (method.tidies and spent):
        return champion
    if count_operations(graph_of(champion)) > MAX_REVIEWED_OPERATIONS:
        return champion
    ablation, text = Ablation(task, engine, champion), getattr(settings, "sketch", None)
    sketch = parse_sketch(text, task.interface) if text and start is None else None
    steps = max(int(_TIDYING * spent), _LEAST_EPISODES * task.episode_steps * ablation.is_fast)
    scope = Scope(not keeps_structure(settings), sketch)
    return tidied(ablation, champion, settings.seed, steps, scope)


def reviewed_front(request: Request, engine: Engine, front: Sequence[Policy]) -> list[Policy]:
    """The champion is the last."""
    smaller = front[:-1] if request.method.command == "evolve" else []
    return [with_review(request.task, engine, x, x is front[-1]) for x in (*smaller, front[-1])]
