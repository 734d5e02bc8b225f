"""Signs of life during a long wait."""

import threading

import pytest

from gpcompile.compiler import log


@pytest.fixture
def lines(monkeypatch):
    """Gives a function that waits for a line, and returns None if none comes."""
    said, heard = [], threading.Event()
    monkeypatch.setattr(log, "PATIENCE", 0.01)
    monkeypatch.setattr(log, "notify", lambda line: (said.append(line), heard.set()))

    def next_line(patience=60):
        heard.clear()
        return said[-1] if heard.wait(patience) else None

    return next_line


def test_a_long_wait_names_its_innermost_step_and_its_status(lines):
    with log.working("Outer"):
        with log.working("Inner") as wait:
            wait.status = "2 of 5"
            lines()  # which may have been made before the status was set
            assert lines().startswith("Inner: 2 of 5 (")
        lines()
        assert lines().startswith("Outer (")


def test_a_wait_that_is_not_shown_silences_those_inside(lines):
    with log.working("Outer", shown=False), log.working("Inner"):
        assert lines(patience=0.1) is None


def test_a_short_wait_says_nothing(capsys, monkeypatch):
    monkeypatch.setattr(log, "PATIENCE", 1000.0)
    with log.working("Brief"):
        threading.Event().wait(0.01)
    assert capsys.readouterr().err == ""
