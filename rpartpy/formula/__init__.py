"""From a formula and a frame to encoded columns, for fitting and predicting alike.

A formula such as `y ~ g + I(x - mean(x))` passes through these modules, in order:

    tokens       cuts the text into names, numbers and signs
    algebra      finds the response, the predictors and the offsets
    parser       turns each term into a syntax tree of `nodes`, asking `names` what each name means
    learning     computes the tree on the training rows, and replaces `mean(x)` with its value
    evaluation   computes that learnt tree on new rows
    design       encodes the results as floats, and keeps the `terms` that encode new rows alike

`functions/` holds R's functions, and `user_code/` handles any other Python that a term calls.
`queries` runs the same language for `subset=` and `weights=`.
"""
