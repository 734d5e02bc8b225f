"""Running things: the interpreter, tasks, engines, and generated controllers."""
