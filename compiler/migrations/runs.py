"""Run folders of 0.1.0 and 0.2.0, whose checkpoints have version 1."""

from collections import defaultdict
from typing import Any

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_INFIX |= {"lt": "<", "gt": ">", "le": "<=", "ge": ">="}
_OFFSET = -1  # the source of a sum's constant term


def upgrade_config(config: dict[str, Any], has_start: bool) -> dict[str, Any]:
    """Name the algorithm of a fit to a log, and drop a sketch that only repeats start.json."""
    if "log" in config:
        return config | {"algorithm": "regression"}
    return {key: value for key, value in config.items() if key != "sketch" or not has_start}


def upgrade_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Make a checkpoint of version 2.

    The default search's state is given up for the laws in it. Other methods keep their states.
    """
    identity, state = checkpoint["identity"], checkpoint["state"]
    checkpoint = checkpoint | {"identity": upgrade_config(identity, bool(identity["start.json"]))}
    if identity.get("algorithm") not in ("default", "linear"):
        return checkpoint
    race = state.get("race") or {"running": [], "finished": []}
    tuned = [(line["model"], line["belief"]) for line in state["lines"]]
    tuned += [
        (entrant["model"], entrant["distribution"])
        for entrant in (*race["running"], *race["finished"])
    ]
    if identity.get("sketch"):  # a model lacks what the user wrote around its weights
        tuned = []
    return checkpoint | {
        "state": None,
        "state_version": 0,
        "laws": [entry["source"] for entry in state["checked"]],
        "drafts": [_write_model(model, gaussian["mean"].tolist()) for model, gaussian in tuned],
    }


def _write_model(model: dict[str, Any], weights: list[float]) -> dict[str, Any]:
    """Write a law that was being tuned as equations, with a line for each of its units."""
    sums = defaultdict(list)
    remaining = iter(weights)
    for into, source, *fixed in model["terms"]:
        weight = fixed[0] if any(fixed) else next(remaining)
        sums[into].append((weight, source))
    lines = []
    names = {_OFFSET: "1"}
    waiting = dict(model["units"])
    while waiting:
        for number, (op, args) in list(waiting.items()):
            if not names.keys() >= {*args, *(source for _, source in sums[number])}:
                continue
            if op == "sum":
                text = " + ".join(f"{weight} * {names[source]}" for weight, source in sums[number])
            else:
                recalled = model.get("memory", {}).get(number)
                text = _write_unit(number, op, [names[arg] for arg in args], recalled)
            names[number] = f"unit_{number}_"
            lines.append(f"{names[number]} = {text or 0}")
            del waiting[number]
    for k, (head, squashed) in enumerate(zip(model["heads"], model["squashed"], strict=True)):
        lines.append(f"o{k} = tanh({names[head]})" if squashed else f"o{k} = {names[head]}")
    return {"kind": "equations", "lines": lines}


def _write_unit(number: int, op: str, args: list[str], recalled: Any) -> str:
    if op in _INFIX:
        return f" {_INFIX[op]} ".join(args)
    if op == "input":
        return f"i{number}"
    if op.startswith("prev"):
        return f"prev(unit_{recalled}_)" if op == "prev" else f"prev(o{recalled[0]})"
    function = "-" if op == "neg" else op.removeprefix("angle_")
    return f"{function}({', '.join([*args, '0'] if op == 'where' else args)})"
