"""Short messages for the person who runs a command."""

import sys


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
