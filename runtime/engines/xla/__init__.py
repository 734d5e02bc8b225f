"""The xla engine: unmodified Brax or MJX, for a TPU and for what cannot be lowered."""
