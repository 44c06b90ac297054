"""Finding a column's distinct texts in one pass, in either of the ways that pandas stores text."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .text_codes import number_objects, number_texts

_ROWS_WORTH_A_KERNEL = 200  # A small fit need not wait for it to compile.
_LONGEST_LEVEL = 64  # bytes, on average. Longer texts are prose, and not worth copying.
_MOST_OBJECTS_FOR_A_DICT = 300
_MOST_LISTED_BY_ARROW = 32  # Older versions of Arrow are slow to list many.
_GAPS = {float, type(None), type(pd.NA)}
_TEXT_OR_GAPS = {str, *_GAPS}


class Coded(NamedTuple):
    """A column as its distinct values, and each row's place among them, or -1 if it is missing."""

    codes: np.ndarray
    distinct: list[Any]


def list_labels(labels: pd.Index) -> list[Any]:
    """As `tolist`, which takes Arrow's text the long way round, through numpy."""
    dtype = labels.dtype
    if isinstance(dtype, pd.StringDtype) and dtype.storage != "python":
        texts = labels.array.__arrow_array__()
        if len(texts) <= _MOST_LISTED_BY_ARROW and not texts.null_count:
            return texts.to_pylist()
    return labels.tolist()


def code_text(values: Any) -> Coded | None:
    """A column's distinct texts, in order of appearance. None if it may hold anything else."""
    if isinstance(values.dtype, pd.StringDtype):
        is_arrow = values.dtype.storage != "python"
        return _code_arrow(values) if is_arrow else _code_objects(np.asarray(values))
    return _code_objects(np.asarray(values)) if values.dtype == object else None


def _code_arrow(values: Any) -> Coded:
    chunks = values.__arrow_array__()
    if len(values) >= _ROWS_WORTH_A_KERNEL and str(chunks.type) == "large_string":
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        _, ends, buffer = array.buffers()
        offsets = np.frombuffer(ends, np.int64, len(array) + 1, 8 * array.offset)
        first, last = int(offsets[0]), int(offsets[-1])
        if 0 < last - first <= _LONGEST_LEVEL * len(array):
            content = buffer.slice(first, last - first).to_pybytes()
            offsets = offsets - first
            codes = np.zeros(len(array), np.intp)
            if array.null_count:
                codes -= values.isna()
            if (rows := number_texts(content, offsets, codes)) is not None:
                spans = zip(offsets[rows].tolist(), offsets[rows + 1].tolist())
                return Coded(codes, [content[start:end].decode() for start, end in spans])
    codes, distinct = values.factorize()
    return Coded(codes, distinct.tolist())


def _code_objects(values: np.ndarray) -> Coded | None:
    """read_csv reuses one object for equal texts, so rows are first grouped by its address."""
    if not len(values) or type(values[0]) not in _TEXT_OR_GAPS:
        return None
    if len(values) >= _ROWS_WORTH_A_KERNEL:
        codes = np.zeros(len(values), np.intp)
        if (rows := number_objects(values, codes)) is not None:
            coded = _code_by_value(values[rows])
            if coded is None or len(coded.distinct) == len(rows):
                return coded and Coded(codes, coded.distinct)
            return Coded(coded.codes.take(codes), coded.distinct)
    return _code_by_value(values)


def _code_by_value(values: np.ndarray) -> Coded | None:
    try:
        if len(values) > _MOST_OBJECTS_FOR_A_DICT:
            codes, distinct = pd.factorize(values)
            texts = distinct.tolist()
        else:
            items = values.tolist()
            seen = dict.fromkeys(items)
            texts = [each for each in seen if type(each) is str or not _is_gap(each)]
            places = dict(zip(texts, range(len(texts))))
            codes = np.fromiter(map(places.get, items, repeat(-1)), np.intp, len(items))
    except TypeError:  # A list, say, which `plain` will name.
        return None
    return Coded(codes, texts) if set(map(type, texts)) == {str} else None


def _is_gap(value: Any) -> bool:
    return type(value) in _GAPS and (type(value) is not float or value != value)
