"""Reading the columns of a data frame, and encoding them as floats.

`frames` reaches a column, `values` gives it a plain dtype, and `levels` turns text into a factor.
`variables` uses all three to encode the training data, and later to encode new data alike.
`misread` and `identifiers` recognise columns that would give a plausible but wrong tree.
"""
