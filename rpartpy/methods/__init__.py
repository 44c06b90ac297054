"""Methods: how nodes are labelled and splits are scored. Start at `protocol.py`."""
