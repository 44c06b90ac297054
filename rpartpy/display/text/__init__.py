"""A tree in words: R's printouts, and a rule for each leaf."""
