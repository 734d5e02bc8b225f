"""The default search: tune a graph's constants while growing and pruning its structure."""
