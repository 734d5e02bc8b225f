"""Settings for the whole suite: repeatable properties, and a cache of its own."""

import gc
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gpcompile.compiler import log
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search.runs import delivery

ROTATION_PARTS = 32
# Single cases that are slow, by their ids. A whole test takes the mark `slow` instead.
SLOW_CASES = tuple(
    f"tests/{x}" for x in Path(__file__).with_name("slow.txt").read_text().splitlines()
)

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
# pytest --hypothesis-profile=thorough draws new examples on each run.
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False
)
settings.load_profile("quick")
# Hypothesis also draws the constants of whichever modules are loaded, so a seeded property would
# depend on the tests that a worker happened to run before it.
providers = sys.modules.get("hypothesis.internal.conjecture.providers")
if hasattr(providers, "_get_local_constants"):
    providers._get_local_constants = lambda: providers._local_constants


def _compile_quickly(on):
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(on)
    if jax := sys.modules.get("jax"):  # which reads the variable only as it loads
        jax.config.update("jax_disable_most_optimizations", on)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--kills", type=int, default=1, help="for each command in test_kills.py")
    parser.addoption("--rotation", metavar="COMMIT", help="of the slow tests, run only its part")


def pytest_itemcollected(item):
    if item.nodeid in SLOW_CASES:
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if commit := config.getoption("rotation"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        chosen = slow[int(commit, 16) % ROTATION_PARTS :: ROTATION_PARTS]
        config.hook.pytest_deselected(items=[item for item in slow if item not in chosen])
        items[:] = [item for item in items if item in chosen or item not in slow]


def pytest_configure(config: pytest.Config) -> None:
    # A shell starts a background job with Ctrl-C ignored, which tests and their children inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Tracing makes millions of lasting objects, which the usual threshold scans again and again.
    gc.set_threshold(500_000)
    sys.modules.setdefault("warp", None)  # as the command line does
    # Most of what XLA compiles here runs for milliseconds. The fixture `optimised` is for the rest.
    _compile_quickly(True)
    log.PATIENCE = float("inf")  # or a busy machine would add lines to what tests read
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or its threads spin on the other worker's core
    # The other core is busy, so splitting a compile among threads would only add work.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or `auto` might take a GPU
    # Parallel workers start later and inherit the variable, so each task is compiled once.
    if "GPCOMPILE_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="gpcompile-tests-")
        os.environ["GPCOMPILE_CACHE"] = folder.name
        config.add_cleanup(folder.cleanup)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def unverified(monkeypatch):
    """For tests of many short runs, whose time would all go to checking each controller."""
    monkeypatch.setattr(delivery, "reference_for", lambda policy: None)
    monkeypatch.setattr(delivery, "verify_file", lambda *_: Verdict(True, "", 0, 1.0))


@pytest.fixture(scope="module")
def optimised():
    """XLA as users have it: for long runs, and where its rewrites are what is tested."""
    _compile_quickly(False)
    yield
    _compile_quickly(True)


def pytest_collection_finish():
    gc.freeze()  # all that the libraries have made so far is there to stay


@pytest.fixture
def name(request):
    """Of an engine, as an indirect parameter."""
    if request.param == "cuda":
        request.getfixturevalue("stand_in")
    return request.param


@pytest.fixture
def stand_in(monkeypatch):
    """NVIDIA's driver, as far as the product can tell."""
    pytest.importorskip("cuda.bindings")
    from support import stand_in

    driver = stand_in.installed()
    if not driver.is_the_only_one:
        pytest.skip("the real driver is loaded")
    driver.reset()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(stand_in.ptx, "to_ptx", stand_in.remembering)
    yield driver
    assert not driver.broken_rules and not driver.stack
