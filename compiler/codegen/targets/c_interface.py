"""What a C controller's header declares."""

from collections.abc import Container

from gpcompile.compiler.codegen.line_breaks import break_signature
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.ports import Port
from gpcompile.compiler.policy.interface import Signal, bounds_of
from gpcompile.compiler.text import printable, span


def signatures(listing: Listing, prefix: str) -> dict[str, str]:
    state = f"{prefix}_state *{listing.plan.words.get('state')}"
    observation = f"const float observation[{prefix.upper()}_OBSERVATIONS]"
    action = f"float action[{prefix.upper()}_ACTIONS]"
    reading = f"const {prefix}_observation *reading"
    command = f"{prefix}_action *command"
    parameters = {
        "act": (observation, action),
        "act_named": (reading, command),
        "step": (state, observation, action),
        "step_named": (state, reading, command),
        "in_envelope": (observation,),
        "in_envelope_named": (reading,),
    }
    found = {name: break_signature(f"bool {prefix}_{name}", x) for name, x in parameters.items()}
    plan = listing.plan
    verb = "step" if plan.cells else "act"
    law = f"static void {prefix}_{plan.words['control_law']}"
    found["law"] = break_signature(law, parameters[verb])
    found["checked"] = found[verb]
    if plan.held:  # the public step holds the readings, and then calls this
        found["checked"] = break_signature(
            f"static bool {plan.words['apply_law']}", parameters[verb]
        )
    return found


def field_remark(used: Container[int], port: Port, signal: Signal, is_action: bool) -> str:
    """Return the comment on a struct's field: its unit, and for an action its range and gear."""
    remarks = [port.unit, "not used" * (port.place not in used)]
    if is_action:
        low, high = sorted(float(f"{port.gain * x + port.zero:.6g}") for x in bounds_of(signal))
        is_geared = signal.gear and (port.unit, port.gain, port.zero) == (signal.unit, 1, 0)
        remarks[1:] = span(low, high), f"1 gives {signal.gear}" * bool(is_geared)
    return printable(", ".join(filter(None, remarks)))
