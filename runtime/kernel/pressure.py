"""An order for straight-line code in which values are read while they are still in registers.

A step has thousands of live values and a processor 16 or 32 registers, so loads and stores would
otherwise make up half of the machine code.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

_REGISTERS = 13  # those of AVX2, less what one statement needs for itself


def order_statements(reads: Mapping[int, Sequence[int]], lasting: set[int]) -> list[int]:
    """Order statements, given in a valid order with the distinct values that each one reads.

    The `lasting` values are read after the last statement too. Each turn takes the ready statement
    that gains most from what a cache of registers holds, or else the earliest one.
    """
    readers: dict[int, dict[int, None]] = defaultdict(dict)
    for statement, values in reads.items():
        for value in values:
            readers[value][statement] = None
    rank = {statement: k for k, statement in enumerate(reads)}
    awaited = {statement: sum(x in reads for x in values) for statement, values in reads.items()}
    ready = [(rank[x], x) for x, count in awaited.items() if not count]
    held: dict[int, None] = {}  # the least recently used first
    order: dict[int, None] = {}

    def gain(statement: int) -> tuple[float, int]:
        values = reads[statement]
        hits = [x for x in values if x in held]
        freed = sum(len(readers[x]) == 1 and x not in lasting for x in hits)
        return (len(hits) + freed / 2) / len(values), -rank[statement]

    while len(order) < len(reads):
        near = {x for value in held for x in readers[value] if not awaited[x]}
        while ready[0][1] in order:
            heapq.heappop(ready)
        statement = max(near, key=gain) if near else ready[0][1]
        order[statement] = None
        for value in (*reads[statement], statement):
            readers[value].pop(statement, None)
            held.pop(value, None)
            if readers[value]:
                held[value] = None
        while len(held) > _REGISTERS:
            del held[next(iter(held))]
        for reader in readers[statement]:
            awaited[reader] -= 1
            if not awaited[reader]:
                heapq.heappush(ready, (rank[reader], reader))
    return list(order)
