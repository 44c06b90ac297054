"""The generic partitioner. It works on arrays alone, and knows no method by name."""
