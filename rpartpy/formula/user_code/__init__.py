"""Python code in a term that is not built in: a user's function, a pandas method, numpy.

Such code cannot be read as a built-in's tree can, so it needs care of its own:

    calls           hands it columns, and reads what it returns
    user_function   copies a function, so that later changes to the caller's variables miss it
    independence    tests that it gives each row a value from that row alone
    stability       tests that it still gives the values that it gave in the fit
    labels          finds and renames the levels in a table that it learnt
"""
