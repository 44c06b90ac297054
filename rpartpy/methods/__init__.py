"""The one protocol by which a method labels nodes and scores splits, and ways to build one."""
