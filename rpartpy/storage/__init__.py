"""Saving and loading models.

A model becomes a *state*: dicts, lists, text, numbers and bytes. A file holds the state as JSON,
and a pickle holds the same state. It has no training rows and no code.

Each `write_x` function turns an object into its part of the state, and `read_x` turns that back.
A file may be damaged or forged, and kernels check no bounds, so each reader checks all that it
reads, with `checks.expect` and `checks.require`.
"""
