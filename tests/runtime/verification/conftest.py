import numpy as np
import pytest

import gpcompile
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.verify import run_controller

FILES = {"jax": "law_jax.py", "numpy": "law_numpy.py", "c": "law.c"}


@pytest.fixture(autouse=True)
def as_users_have_it(optimised):
    pass


@pytest.fixture
def exported(tmp_path):
    def export(policy, target):
        gpcompile.export(policy, tmp_path / FILES[target], target=target)
        return tmp_path / FILES[target]

    return export


@pytest.fixture
def expect_everywhere(exported):
    """Require these actions and flags from the interpreter and from all three controllers."""

    def expect(policy, observations, actions, ok=True, rtol=1e-6):
        table = np.array(observations, np.float32)
        results = {"interpreter": interpret(policy, table)}
        for target in FILES:
            outcome = run_controller(exported(policy, target), policy.interface, table)
            assert outcome.fault is None, target
            results[target] = outcome[:2]
        for name, (found, found_ok) in results.items():
            np.testing.assert_allclose(found, actions, rtol=rtol, err_msg=name)
            np.testing.assert_array_equal(found_ok, ok, err_msg=name)

    return expect
