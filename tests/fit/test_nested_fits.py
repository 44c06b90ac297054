"""A user's function may start a fit of its own. Each case runs apart, since it could hang."""

import pytest

from ..support import run_python

PROGRAM = """
import faulthandler
import threading

from rpartpy import Method, anova, cross_predict, forest, rpart
from tests.methods.examples import RESIDUALS, plain_eval, residuals, squared_error
from tests.support import formula_for, mixed_data

formula = formula_for("anova")
data = mixed_data(0, 7000)
plain = Method(anova.init, plain_eval, anova.split, squared_error)
settings = dict(n_jobs=2, maxdepth=1)
threads = set()

def fitting_eval(y, wt, parms):
    if threading.get_ident() not in threads:
        threads.add(threading.get_ident())
        for method in (plain, RESIDUALS):
            rpart(formula, data, method=method, **settings)
            forest(formula, data, 20, method=method, **settings)
            cross_predict(formula, data, 3, method=method, **settings)
    return plain_eval(y, wt, parms)

fitting_plain = Method(anova.init, fitting_eval, anova.split, squared_error)
fitting_scores = Method.from_scores(fitting_eval, residuals, error=squared_error)
faulthandler.dump_traceback_later(300, exit=True)
for method, alike in ((fitting_plain, plain), (fitting_scores, RESIDUALS)):
    threads.clear()
    first, second = ({call}.predict(data) for method in (method, alike))
    print(bool(threads), first.equals(second))
"""


@pytest.mark.parametrize(
    "call",
    [
        "rpart(formula, data, method=method, **settings)",
        "forest(formula, data, 20, method=method, **settings)",
    ],
)
def test_a_fit_within_a_users_function_does_not_hang(call):
    assert run_python(PROGRAM.format(call=call)) == "True True\n" * 2
