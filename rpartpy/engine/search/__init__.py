"""Finding a node's best primary and surrogate split on each predictor."""
