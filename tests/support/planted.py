"""A law that balances Brax's pendulum, to plant faults in."""

from gpcompile.runtime import tasks
from support.strategies import policy_of

LAW = "0.2345 * hinge_velocity + 0.1111 * slider_position + "
LAW += "2.3456 * hinge_angle + 0.2222 * slider_velocity"


def pendulum_policy(more="", before=""):
    interface = tasks.resolve("inverted_pendulum").interface
    return policy_of(f"{before}\nslide = {LAW} {more}".strip(), interface)
