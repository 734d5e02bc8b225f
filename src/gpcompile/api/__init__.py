"""The functions behind the commands. Import them from `gpcompile` itself."""
