"""The tunable form of a law, which the default search and distillation both edit."""
