"""MuJoCo's warnings, which it would otherwise write into a log in the user's folder."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def mujoco_warnings(handler: Callable[[str], object] = lambda message: None) -> Iterator[None]:
    import mujoco

    usual = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(handler)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(usual)
