"""Format-1 models with computed terms predict as they did, or refuse if they read other rows."""

import base64
import json
import lzma
import pickle
from pathlib import Path

import patsy
import pytest

from rpartpy import load

from .old_terms import FORMULAS, FUNCTIONS, READ_OTHER_ROWS, make_data

MODELS = Path(__file__).parent / "frozen"
RECORDED = json.loads(lzma.decompress((MODELS / "terms.json.xz").read_bytes()))
NEW = make_data(1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def restored(formula, path):
    """From the pickle and the file, and from each after it is stored again in today's format."""
    recorded, functions = RECORDED[formula], FUNCTIONS | {"patsy.center": patsy.center}
    # patsy's own transforms could not be pickled.
    models = [pickle.loads(base64.b64decode(recorded["pickle"]))] if recorded["pickle"] else []
    if recorded["file"]:
        path.write_text(recorded["file"])
        models.append(load(path, functions))
        models[-1].save(path)
        models.append(load(path, functions))
    return [*models, pickle.loads(pickle.dumps(models[0]))]


@pytest.mark.filterwarnings("ignore:levels that the fit never saw")
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_model_predicts_as_it_did(formula, path):
    recorded = RECORDED[formula]
    for model in restored(formula, path):
        assert model.predict(NEW, "node").tolist() == recorded["nodes"]
        assert str(model) == recorded["text"]
    singly = [model.predict(NEW.iloc[[row]], "node").item() for row in range(10)]
    assert singly == recorded["nodes"][:10]


@pytest.mark.parametrize("formula", READ_OTHER_ROWS)
def test_a_term_that_reads_other_rows_now_refuses(formula, path):
    for model in restored(formula, path):
        assert str(model) == RECORDED[formula]["text"]
        for rows in (NEW, NEW.dropna().head(1)):
            with pytest.raises(ValueError, match="depends on the other rows"):
                model.predict(rows)


@pytest.mark.parametrize(
    "changes",
    [
        {"text": "x.to_csv('{}')"},
        {"text": "(x).to_csv('{}')"},
        {"text": "open('{}', 'w')"},
        {"text": "np.save('{}', x)"},
        {"text": "np.save('{}', x)", "functions": ["np.save"]},
        {"text": "np.save('{}', x)", "aliases": {"np.save": "save"}},
        {"text": "k.__class__('{}')", "constants": {"k": 1}},
        {"text": "x + 'text'.join('{}')"},
        {"text": "mean(x)"},
        {"text": "center(x)"},
        {"text": "x^" * 100 + "x"},
    ],
)
def test_an_old_file_cannot_run_code(changes, path, tmp_path):
    state = json.loads(RECORDED["y ~ np.abs(Q('x'))"]["file"])
    text = changes["text"].format((tmp_path / "made").as_posix())
    state["formula"]["predictors"][0] |= changes | {"text": text}
    path.write_text(json.dumps(state))
    with pytest.raises(ValueError, match=r"damaged|pass functions"):
        load(path, FUNCTIONS)
    assert list(tmp_path.iterdir()) == [path]
