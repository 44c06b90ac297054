"""What a picture calls the predictors and the response, given the user's `names`."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...base.checks import brief
from ...formula.syntax import Source, bare_name_of, columns_of, name_of
from ...model.description import Description
from ..text.conditions import shorten

_LONGEST_NAME = 80
_SURV = re.compile(r"Surv\((.*)\)", re.S)
_OUTER_COMMA = re.compile(r",(?![^()]*\))")


class Naming:
    """`names` may be a whole code book: entries for columns that the model lacks are ignored."""

    def __init__(self, description: Description, names: Any) -> None:
        if not isinstance(names, Mapping | pd.Series | None):
            raise TypeError(f"names must be a dict from columns to texts; got {brief(names)}")
        self.formula = description.encoder.formula
        self.names = {} if names is None else {str(key): text for key, text in names.items()}
        for column, text in self.names.items():
            if not isinstance(text, str):
                raise TypeError(f"names[{column!r}] must be text; got {brief(text)}")
        if self.names:
            sources = (self.formula.response, *self.formula.predictors)
            known = [name for each in sources for name in (name_of(each), *columns_of(each))]
            if self.names.keys().isdisjoint(known):
                raise ValueError(
                    f"names must have a key among the model's {brief(list(dict.fromkeys(known)))}; "
                    f"got {brief(list(self.names))}"
                )

    def predictor(self, var: int) -> str:
        return self._of(self.formula.predictors[var])

    @property
    def response(self) -> str:
        return self._of(self.formula.response)

    @property
    def is_response_named(self) -> bool:
        """Whether `response` is a name, rather than a call such as Surv(time, status)."""
        source = self.formula.response
        return name_of(source) in self.names or bare_name_of(source) in columns_of(source)

    @property
    def time(self) -> str:
        """What a survival response measures along its axis."""
        call = _SURV.fullmatch(name_of(self.formula.response))
        arguments = _OUTER_COMMA.split(call[1]) if call else []
        if len(arguments) < 2 or any("=" in each.replace("==", "") for each in arguments[:-1]):
            return "Time"
        time = arguments[-2].strip()
        renamed = self._renamed(time, columns_of(self.formula.response))
        if renamed == time:
            renamed = "Time" if time == "time" else f"Time ({time})"
        return shorten(renamed, _LONGEST_NAME)

    def _of(self, source: Source) -> str:
        text = self.names.get(name_of(source))
        if text is None:
            text = self._renamed(bare_name_of(source), columns_of(source))
        return shorten(text, _LONGEST_NAME)

    def _renamed(self, text: str, columns: list[str]) -> str:
        """A term with its columns' readable names: log(wt) becomes log(Weight, kg)."""
        if text in self.names:
            return self.names[text]
        named = sorted((each for each in columns if each in self.names), key=len, reverse=True)
        if not named:
            return text
        column = rf"(?<![\w.'\"])`?({'|'.join(map(re.escape, named))})`?(?![\w(])"
        return re.sub(column, lambda found: self.names[found[1]], text)
