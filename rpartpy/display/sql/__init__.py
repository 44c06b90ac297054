"""A tree as an SQL expression that equals `predict`.

Each file builds on those listed after it:

    tree         `to_sql`: the CASE whose branches are the tree's
    guards       the cases in which it gives NULL, since the database could mislead it
    splits       the condition under which one split sends a row to one side
    terms        a term's syntax tree as a value, one function at a time
    comparisons  <, ==, and the like, between values of any kind
    arithmetic   functions of numbers, with numpy's results in special cases
    texts        values that are text, and their matching to levels
    values       values of every other kind, and what may be asked of one
    scopes       whether SQL that is needed twice is repeated, or named in a subquery
    dialects     each database's spellings
"""
