"""A tree as an SQL expression."""
