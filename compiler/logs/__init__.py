"""A robot's log: a table with a row for each call, and a column for each signal."""
