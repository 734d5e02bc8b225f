"""System identification: fitting a task file's model to logs of the real robot."""
