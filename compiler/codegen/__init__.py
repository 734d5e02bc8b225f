"""From a policy to the source of a controller."""
