"""One way to call an exported Python controller, whether it has memory or not."""


def open_controller(controller: dict):
    """Return the first memory, and a function from (observation, memory) to (action, memory)."""
    if "step" in controller:
        return controller["initial_state"](), controller["step"]
    return (), lambda observation, memory: (controller["act"](observation), memory)
