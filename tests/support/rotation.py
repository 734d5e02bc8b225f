"""The part of the slow tests that CI runs for a commit."""

PARTS = 12


def part_for(commit, items):
    """Return every twelfth test, from a place that the commit's hash chooses."""
    return items[int(commit, 16) % PARTS :: PARTS]
