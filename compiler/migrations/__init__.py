"""Code that exists only so that the files of earlier releases still open.

Each function takes plain data, and depends on no other part of gpcompile, so that the rest may
change freely. tests/compatibility holds a sample for each.
"""
