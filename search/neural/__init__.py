"""PPO and SAC."""
