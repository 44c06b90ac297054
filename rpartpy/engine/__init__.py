"""The generic partitioner. It works on arrays alone, and knows no method by name.

Start at `grower.grow`, which is the algorithm. The other files are its data and its steps:

tree              a tree as flat arrays
columns, sorting  the predictors, sorted or binned once for all trees
frontier          the nodes that are still growing, and what the engine asks a method about them
state             the arrays of a batch of trees while it grows
stopping          which nodes become leaves; `sampling` draws a forest's predictors for the rest
selection         choosing a node's predictor by a test, which is in `independence`
search/           each node's best split, and best surrogate, on each predictor
primaries         choosing the best of those splits
partition         moving rows into roots and children
routing           the rule that sends a row down a tree
complexity        pruning, and the cp table
xval              scoring held-out rows
tallies           what some rows give the nodes and splits of a finished tree
workers           threads
"""
