"""Bags and forests: many trees, each grown on a sample of the rows, and averaged.

A *bag* is any such set of trees. A *forest* is a bag with the defaults and the refinements that
predict best. `growing.grow_ensemble` makes either, and `bag.Ensemble` predicts with it.
"""
