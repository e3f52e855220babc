"""Files stored by earlier versions must open and answer as they did. Never regenerate these; add to them."""

from pathlib import Path

import numpy as np
import pytest

import partlab

FOLDER = Path(__file__).with_name("formats")


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_stored_answer(path):
    stored = np.load(path.with_suffix(".npz"))
    model = partlab.load(path)
    [done] = model.complete(stored["points"], "long legs" if model.phrasebook else None, "y", "+z")
    # Rounding may move a point across a part's boundary, so the clouds are compared as wholes.
    assert np.abs(np.sort(done.points[done.generated], 0) - np.sort(stored["new"], 0)).mean() < 1e-3
