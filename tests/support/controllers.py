"""Cheaper exports, for tests that are about something other than the self-test."""

import pytest

from gpcompile.compiler.codegen import self_test
from gpcompile.compiler.codegen.targets import base


@pytest.fixture
def few_vectors(monkeypatch):
    """With no mutant to catch, a self-test has only an ordinary vector and a bad reading."""
    monkeypatch.setattr(self_test, "mutants_of", lambda graph: [])
    monkeypatch.setattr(base, "_vectors_of", base._vectors_of.__wrapped__)


@pytest.fixture
def unformatted(monkeypatch):
    """Black changes only a file's layout."""
    monkeypatch.setattr("black.format_str", lambda source, mode: source)
