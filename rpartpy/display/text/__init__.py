"""A tree in words: R's printouts, tables of the leaves, and the conditions that pictures show."""
