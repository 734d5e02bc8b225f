"""PPO and SAC, the neural baselines of a study."""
