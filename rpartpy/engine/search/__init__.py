"""The compiled search for a node's best split, and best surrogate, on each predictor.

All that it knows of a method is a `Scoring`: some statistics of each row, and a criterion that
scores a split from their sums on each side.

scoring       how a method describes itself
statistics    how the rows' statistics are stored and summed
splitter      the search of every predictor of every open node; start here
scan          the best cut along one order, with `bounds` to pass over hopeless cuts
histogram     sums by bin, for binned predictors, with `subtraction` to save filling them
categorical   the best subset of a factor's levels
surrogates    the splits that best agree with the primary
"""
