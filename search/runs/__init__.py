"""Runs: their settings, their loop and their folders."""
