"""Pictures of a tree, and charts about it.

The public functions are in `pictures` and `charts`. They import the modules that need matplotlib
only when they are called, so that importing rpartpy stays quick.

Lengths are in points, 72 to the inch, unless they are said to be in ems. An em is the font's size.
"""
