"""What a C controller's header declares."""

from collections.abc import Container

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.ports import Port
from gpcompile.compiler.policy.interface import Signal, bounds_of
from gpcompile.compiler.text import WIDTH, printable, span


def signatures(listing: Listing, prefix: str) -> dict[str, str]:
    state = f"{prefix}_state *{listing.plan.words.get('state')}"
    observation = f"const float observation[{prefix.upper()}_OBSERVATIONS]"
    action = f"float action[{prefix.upper()}_ACTIONS]"
    reading, command = f"const {prefix}_observation *reading", f"{prefix}_action *command"
    parameters = {
        "act": (observation, action),
        "act_named": (reading, command),
        "step": (state, observation, action),
        "step_named": (state, reading, command),
        "in_envelope": (observation,),
        "in_envelope_named": (reading,),
    }
    found = {name: _signature(f"bool {prefix}_{name}", x) for name, x in parameters.items()}
    plan, verb = listing.plan, "step" if listing.plan.cells else "act"
    if plan.held:  # the public step holds the readings, and then calls the law
        return found | {
            "law": _signature(f"static bool {plan.words['apply_law']}", parameters[verb])
        }
    return found | {"law": found[verb]}


def _signature(head: str, parameters: tuple[str, ...]) -> str:
    line = f"{head}({', '.join(parameters)})"
    return line if len(line) <= WIDTH else f"{head}(\n    " + ",\n    ".join(parameters) + ")"


def field_remark(used: Container[int], port: Port, signal: Signal, is_action: bool) -> str:
    """Its unit, and for an action its range and its gear."""
    remarks = [port.unit, "not used" * (port.place not in used)]
    if is_action:
        low, high = sorted(float(f"{port.gain * x + port.zero:.6g}") for x in bounds_of(signal))
        is_geared = signal.gear and (port.unit, port.gain, port.zero) == (signal.unit, 1, 0)
        remarks[1:] = span(low, high), f"1 gives {signal.gear}" * bool(is_geared)
    return printable(", ".join(filter(None, remarks)))
