"""Running things: the interpreter, tasks, engines, and generated controllers."""

import os

# JAX would take three quarters of a GPU's memory as it starts, even only to trace a task.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# By default, the runs of a study would share only 8 queues on it.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
