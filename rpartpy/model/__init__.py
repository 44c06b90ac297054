"""What a fitted tree holds, and the verbs that need nothing else: predicting and pruning."""
