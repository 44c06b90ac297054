"""A single fitted tree: what it holds, how it is grown, and the verbs that compute from it."""
