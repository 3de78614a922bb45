"""Each module here is a suite, found by its name. Its `run(options)` yields tables.

The first line of its docstring is its help. Every suite is imported at the start, so each leaves
heavy imports to its workers.
"""
