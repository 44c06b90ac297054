"""A fitted tree in words, rules, SQL and pictures."""
