"""One Jinja template for each kind of generated file."""
