"""The cuda engine: one thread of an NVIDIA GPU plays one episode."""
