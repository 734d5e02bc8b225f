"""Parts of first laws that come from a robot's mechanics: energy, gravity and Jacobians."""
