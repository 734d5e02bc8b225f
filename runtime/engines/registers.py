"""Fewer registers for a batch of programs.

Tens of thousands of threads each keep their own, and those should stay in the GPU's caches.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.bytecode import LOAD, OUTPUT, STOP, Programs

_WORTH_IT = 64  # registers for results


def with_registers_reused(programs: Programs, observations: int) -> Programs:
    first = observations + programs.constants.shape[1]
    if programs.registers - first <= _WORTH_IT:
        return programs
    code = _rename_registers(np.asarray(programs.code, np.int32).tobytes(), first)
    results = code[code[:, 0] < OUTPUT, 1]
    # The cell that a LOAD or a STOP names is also read as a register, though to no effect.
    registers = max(first, int(results.max(initial=0)) + 1, programs.cells + 1)
    return programs._replace(code=code, registers=registers)


@functools.lru_cache(64)  # a search keeps its instructions for many generations
def _rename_registers(table: bytes, first: int) -> NDArray[np.int32]:
    """Rename registers backwards: each is taken at its last read, and freed where it is written."""
    code = np.frombuffer(table, np.int32).reshape(-1, 4).tolist()
    live: dict[int, int] = {}
    free: list[int] = []

    def place(register: int) -> int:
        if register >= first and register not in live:
            live[register] = free.pop() if free else first + len(live)
        return live.get(register, register)

    for row in reversed(code):
        if row[0] == STOP:
            live.clear()
            free.clear()
        elif row[0] < OUTPUT:
            result, row[1] = row[1], place(row[1])
            free += [live.pop(result)] if result in live else []
        if row[0] not in (LOAD, STOP):
            row[2:] = map(place, row[2:])
    return np.array(code, np.int32)
