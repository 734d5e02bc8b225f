"""Faults planted in our own code, which a test must then find."""

import inspect

import jinja2

from gpcompile.compiler import templating


def plant(monkeypatch, module, owner, name, old, new):
    """Replace a function by a copy with one change to its source."""
    source = inspect.getsource(getattr(owner, name))
    assert source.count(old) == 1
    scope = dict(vars(module))
    exec(inspect.cleandoc("\n" + source.replace(old, new)), scope)
    monkeypatch.setattr(owner, name, scope[name])


def plant_in_template(monkeypatch, template, old, new):
    environment = templating._environment()
    source = environment.loader.get_source(environment, template)[0]
    assert source.count(old) == 1
    faulty = jinja2.DictLoader({template: source.replace(old, new)})
    overlay = environment.overlay(loader=jinja2.ChoiceLoader([faulty, environment.loader]))
    monkeypatch.setattr(templating, "_environment", lambda: overlay)
