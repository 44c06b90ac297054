"""Models as data: a versioned state, its checks, and its file."""
