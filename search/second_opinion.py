"""MOVING: until run.py calls finish."""

from gpcompile.runtime.judging.judge import Judge


def checked_evidence(task, engine, players, settings, threads):
    judge = Judge(task, engine, settings.seed, settings.fresh_episodes, threads)
    return list(map(judge.confirmed, players))
