"""Everything that extends numba: compiling and caching, and arithmetic on eight cuts at once."""
