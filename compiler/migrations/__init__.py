"""All that is only there so that what earlier releases stored still opens.

Each function takes plain data, and depends on no other part of gpcompile, so that the rest may
change freely. tests/compatibility holds a sample for each.
"""
