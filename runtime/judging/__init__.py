"""The one layer that judges a policy. `judge.Judge` is the way in."""
