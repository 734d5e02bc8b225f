"""Task files: a model, and equations in TOML. Opening one runs no code."""
