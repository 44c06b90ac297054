"""Print every table of timings, or only those named: python -m tests.benchmarks [table ...]"""

import sys

import matplotlib

from .against_python import deep
from .against_r import criteria, large, loops, real_data
from .against_r_on_tables import tuned_tables, untuned_tables
from .against_survival import curves, survival_forests
from .costs import many_levels, overheads
from .forest_speed import forests, forests_from_sums
from .forest_tables import (
    default_forests_on_real_tables,
    forests_on_more_tables,
    forests_on_real_tables,
)
from .tables import print_table
from .user_methods import user_methods
from .verbs import forest_verbs, survival_verbs, tree_verbs

SUITES = {
    each.__name__: each
    for each in (
        *(untuned_tables, real_data, large, user_methods, criteria, deep, loops),
        *(forests_on_real_tables, forests_on_more_tables, default_forests_on_real_tables),
        *(forests, forests_from_sums, survival_forests, curves),
        *(overheads, tree_verbs, survival_verbs, forest_verbs, many_levels),
    )
}
ON_REQUEST = {"tuned_tables": tuned_tables}

if __name__ == "__main__":
    matplotlib.use("Agg")
    for name in sys.argv[1:] or SUITES:
        print_table((SUITES | ON_REQUEST)[name])
