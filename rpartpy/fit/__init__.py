"""From a call's arguments to grown trees: the rows used, their folds, and threads."""
