"""Reading the columns of a data frame: their kinds, their levels, and their codes as floats."""
