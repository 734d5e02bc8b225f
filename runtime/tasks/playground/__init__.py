"""The tasks of MuJoCo Playground."""
