"""Reading policies from what people and other tools write."""
