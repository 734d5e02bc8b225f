"""`check --log`: whether a robot computed what was exported, and did what was simulated."""
