"""Equations that do as a teacher does: by regression, and with a task by DAgger."""
