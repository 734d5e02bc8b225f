"""What is fixed for an episode leaves the step."""

import jax
import jax.numpy as jnp
import numpy as np
from support.toys import exactly, random_linear_graphs, seeds, toy

from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.kernel.build import build_kernel
from gpcompile.runtime.kernel.schedule import needed
from gpcompile.runtime.simulator import Outcome


def test_what_follows_from_a_drawn_constant_is_computed_at_the_reset():
    def step(observation, action):
        gain = jnp.sqrt(observation[0] + 1)
        return observation.at[1].add(gain * action[0]), Outcome(-gain * observation[1], False, True)

    simulator = toy(2, 1, lambda key: jax.random.uniform(key, (2,)), step)
    kernel = build_kernel(simulator)
    at_reset, each_step = (
        {kernel.graph.nodes[k].op for k in needed(kernel.graph, x.results)} for x in kernel[1:3]
    )
    assert "sqrt" in at_reset - each_step
    programs = encode(random_linear_graphs(simulator.interface, 2), 2)
    ours, plain = (exactly(x, simulator).run(programs, seeds(40), 20) for x in ("native", "xla"))
    np.testing.assert_allclose(ours.returns, plain.returns, rtol=1e-4, atol=1e-4)
