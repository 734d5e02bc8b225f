"""How XLA is to compile."""

import contextlib
from collections.abc import Iterator

import jax
from jax.experimental.compilation_cache import compilation_cache

from gpcompile.runtime.digests import cache_folder

# On a GPU, atomic sums and kernels that are picked by timing would round anew in each run.
REPEATABLE = {"xla_gpu_exclude_nondeterministic_ops": True, "xla_gpu_autotune_level": 0}
# For physics. On a processor, the older emitters compile Brax in half the time, to code as fast.
# Later releases of JAX, which GPU machines have, reject the option.
_OLDER_EMITTERS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 10) else {}
COMPILER_OPTIONS = REPEATABLE | _OLDER_EMITTERS


@contextlib.contextmanager
def in_float32() -> Iterator[None]:
    """Trace at full precision, since a GPU would multiply matrices with 10-bit mantissas."""
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


def keep_compiled_code() -> None:
    """Cache XLA's code beside our kernels, unless the user has told JAX of another place."""
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        compilation_cache.set_cache_dir(str(cache_folder() / "xla"))
