"""What a policy keeps of the design review that ended its run."""

from msgspec import Struct

TOO_SHORT = "The run was too short for a whole review. Use gpcompile check."


class Review(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The verdict of `gpcompile check`, in sentences."""

    episodes: int  # held out, for the requirements
    findings: tuple[str, ...] = ()  # each failure, with its cause
    notes: tuple[str, ...] = ()  # the worst case and the loop

    @property
    def passed(self) -> bool:
        return not self.findings
