"""The Method protocol, the two ways in which the engine is answered, and each method."""
