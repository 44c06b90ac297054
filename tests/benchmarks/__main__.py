"""Print the tables of the manual's page on speed: python -m tests.benchmarks [table ...]"""

import sys

from .against_python import deep
from .against_r import criteria, held_out, large, loops, real_data
from .costs import many_levels, overheads, verbs
from .tables import print_table

SUITES = {
    each.__name__: each
    for each in (large, real_data, held_out, criteria, deep, loops, overheads, verbs, many_levels)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SUITES:
        print_table(SUITES[name])
