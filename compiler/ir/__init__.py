"""The graph that every policy reduces to: its operators, their intervals and its names."""
