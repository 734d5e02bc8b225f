"""A kernel reads a constant table, and never outside it."""

import numpy as np
from support.lowered import LANES, native

from gpcompile.runtime.kernel.expr import lookup
from gpcompile.runtime.kernel.scalar_call import scalar_call


def test_each_lane_reads_its_row_and_a_bad_row_is_the_first():
    def read(row):
        return scalar_call(lambda x: [[lookup([5, 6, 7], x[0])]], [(1,)], row)[0]

    rows = np.resize(np.float32([2, 1, 0, 3, -1, 1e30, np.nan, -np.inf]), (LANES, 1))
    found = native(read, rows[0])(rows)
    np.testing.assert_array_equal(found[:8, 0], [7, 6, 5, 5, 5, 5, 5, 5])
