"""A cached kernel is discarded by every edit that could change it, and by few others."""

from pathlib import Path

import grimp
import pytest
from support.toys import counter

from gpcompile.runtime import digests
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.engine import NativeEngine


@pytest.mark.parametrize(
    ("file", "discards_kernels"),
    [
        ("runtime/tasks/a/b/deep.py", True),
        ("compiler/ir/operators.py", True),
        ("compiler/codegen/listing.py", False),
        ("runtime/verification/verify.py", False),
    ],
)
def test_an_edit_discards_kernels_only_if_they_depend_on_it(
    here, monkeypatch, file, discards_kernels
):
    monkeypatch.setattr(digests, "PACKAGE", here)
    Path(file).parent.mkdir(parents=True)
    keys = set()
    for text in ("a = 1", "a = 2"):
        Path(file).write_text(text)
        keys.add(digests.kernel_toolchain_digest.__wrapped__())
    assert (len(keys) == 2) == discards_kernels


def test_the_key_covers_every_runtime_module_that_an_engine_or_a_task_imports():
    imports = grimp.build_graph("gpcompile", cache_dir=None)
    reached = set()
    for package in ("gpcompile.runtime.engines", "gpcompile.runtime.tasks"):
        reached |= imports.find_upstream_modules(package, as_package=True)
    covered = {
        ".".join(file.relative_to(digests.PACKAGE.parent).with_suffix("").parts)
        for pattern in digests.KERNEL_SOURCE
        for file in digests.PACKAGE.glob(pattern)
    }
    needed = {x for x in reached if x.startswith(("gpcompile.runtime.", "gpcompile.compiler.ir."))}
    assert "gpcompile.runtime.episodes" in needed
    assert needed <= {name.removesuffix(".__init__") for name in covered}


def test_machine_code_is_compiled_once_for_the_same_ir(here, monkeypatch):
    monkeypatch.setenv("GPCOMPILE_CACHE", "cache")
    compiled = []

    def counting(text, optimise, compile_text=jit._compile):
        compiled.append(text)
        return compile_text(text, optimise)

    monkeypatch.setattr(jit, "_compile", counting)
    for ends_on in (3, 3, 4):
        NativeEngine(counter(ends_on))
    assert len(compiled) == 3  # one rollout loop, and two kinds of physics
