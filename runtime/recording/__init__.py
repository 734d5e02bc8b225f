"""Playing an episode, and keeping what it takes to draw it."""

from gpcompile.runtime.recording.scenes import Recording
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Seeds


def record(task: Task, act: Actor, seeds: Seeds) -> Recording:
    """Record the episode of this one seed."""
    if task.mujoco:
        from gpcompile.runtime.recording import mujoco

        return mujoco.record(task, act, seeds)
    if task.environment:
        from gpcompile.runtime.recording import gymnasium

        return gymnasium.record(task, act, seeds)
    from gpcompile.runtime.recording import simulated

    return simulated.record(task, act, seeds)
