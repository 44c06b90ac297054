"""Pictures of a tree, and charts about it."""
