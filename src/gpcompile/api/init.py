"""Writing a first task file for a model."""

import os
from pathlib import Path

from gpcompile.api.tasks import TaskInfo, tasks
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike, write_output
from gpcompile.compiler.text import is_task_file


def init(model: PathLike, output: PathLike, *, free: bool = False) -> TaskInfo:
    """Write a commented task file for an MJCF or URDF model, and check it as `tasks` does.

    It asks the robot to stay at its start. With `free`, the base stands loose on a floor.
    A file that exists is never replaced.
    """
    from gpcompile.runtime.tasks.file.first_draft import first_draft  # which loads MuJoCo
    from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings

    path = Path(output)
    if not is_task_file(path.name):
        raise InputError(f"a task file's name ends in .toml, and {path} does not.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists. Move it, or use another name.")
    with mujoco_warnings():
        write_output(path, first_draft(Path(model), path.parent, free))
    return tasks(str(path))[0]
