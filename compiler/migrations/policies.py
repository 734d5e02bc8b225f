"""Policy files of formats 1 and 2."""

import json
from pathlib import Path
from typing import Any

# The period on each backend, and the signals in order, of the tasks that format 1 knew by name.
_TASKS = Path(__file__).with_name("tasks_of_format_1.json")


def is_rewired(interface: dict[str, Any]) -> bool:
    """Tell whether the period or the order of the signals was edited in a policy of format 1.

    The digest of its evidence covers neither.
    """
    task = json.loads(_TASKS.read_bytes()).get(str(interface.get("task")).lower())
    if task is None:
        return False
    for side in ("observations", "actions"):
        places = {name: k for k, name in enumerate(task[side])}
        if any(places.get(signal["name"], k) != k for k, signal in enumerate(interface[side])):
            return True
    backend = interface.get("backend") or task["backend"]
    return bool(interface.get("period") != task["periods"].get(backend))


def counts_from_current_folder(task: str | None, version: int) -> bool:
    """Tell whether a task's path is relative to the current folder.

    Before format 3, only the path of a task file was relative to the policy's folder.
    """
    return version < 3 and not str(task).lower().endswith(".toml")
