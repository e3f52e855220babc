"""Files stored by earlier versions must open and answer as they did. Never regenerate these; add to them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import reopen, results

import partlab
from partlab.cli import main
from partlab.data.readers.folder import Folder
from partlab.files.ownership import Ledger
from partlab.shapes.categories import CATEGORIES

FOLDER = Path(__file__).with_name("formats")


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_stored_answer(path):
    stored = np.load(path.with_suffix(".npz"))
    model = partlab.load(path)
    [done] = model.complete(stored["points"], "long legs" if model.planner.phrasebooks else None, "y", "+z")
    # Rounding may move a point across a part's boundary, so the clouds are compared as wholes.
    found, expected = (
        np.quantile(new, np.linspace(0, 1, 999), 0) for new in (done.points[done.generated], stored["new"])
    )
    assert np.abs(found - expected).mean() < 1e-3


def test_a_stored_lexicon_places_unknown_words_as_it_did():
    text = partlab.load(FOLDER / "partflow_2.safetensors").pipeline.text
    assert text.guesses("lofty ladder back and hefty, round legs") == {"round": "solid"}


# Scores whose rule has changed since format 1: see the changelog.
REDEFINED = ("floor/", "mirrored/cd", "mirrored/f", "mirrored/emd", "mirrored/cut", "obedience_held_out")


@pytest.mark.parametrize("stored", sorted(FOLDER.glob("*run_*")), ids=lambda path: path.name)
def test_a_stored_run_reports_scores_as_it_did_and_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    assert main(["report", str(run), "-o", str(tmp_path / "report")]) == 0
    assert main(reopen("test", run, checkpoint="last")) == 0
    before = results(stored)
    redefined = REDEFINED if before["format"] == 1 else ()
    expected = {name: value for name, value in before["metrics"].items() if not name.startswith(redefined)}
    found = {name: results(run)["metrics"][name] for name in expected}
    assert found == pytest.approx(expected, rel=0.02, abs=1e-4)
    assert main(reopen("fit", run, "--trainer.max_epochs=3", checkpoint="last")) == 0
    assert torch.load(run / "checkpoints/last.ckpt")["global_step"] == 9
    assert partlab.load(run).about["experiment"] == results(stored)["experiment"]


@pytest.mark.parametrize("stored", sorted(FOLDER.glob("export_*")), ids=lambda path: path.name)
def test_a_stored_export_still_scores_files(stored, tmp_path):
    assert main(["score", str(stored / "inputs"), str(stored / "truths"), "-o", str(tmp_path / "run")]) == 0
    assert main(["report", str(tmp_path / "run"), "-o", str(tmp_path / "report")]) == 0
    scored = results(tmp_path / "run")["metrics"]
    assert scored["cd_l2"] == pytest.approx(scored["input/cd_l2"]) and scored["cd_l2"] == pytest.approx(
        0.06763, rel=0.02
    )


def test_a_stored_output_folder_is_still_known_as_partlabs_and_as_model_labelled():
    folder = FOLDER / "segmented_2"
    reader = Folder(folder, CATEGORIES["chair"])
    assert (reader.labelled_by, reader.up) == ("model-labelled", "y") and Ledger(folder).owns("a.ply")
