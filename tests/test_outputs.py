"""What ``complete`` and ``segment`` write, and what they leave alone."""

import json
import os
import shutil
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from partlab import PartlabError, read_cloud
from partlab.cli import main
from partlab.data.readers.folder import Folder
from partlab.files import Cloud, write_cloud
from partlab.shapes.categories import CATEGORIES

STORED = Path(__file__).with_name("formats")
MODEL = STORED / "p2m2_1.safetensors"
COMPLETE = ("complete", MODEL, "--prompt=legs", "--up=y", "--front=+z")
SEGMENT = ("segment", MODEL, "--up=z", "--front=-y")


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch, legless):
    monkeypatch.chdir(tmp_path)
    write_cloud("s/chair.ply", Cloud(legless))


@pytest.fixture
def run(capsys):
    """Runs a command that must succeed, and gives its warnings."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        said = capsys.readouterr().err
        assert status == 0, said
        return said

    return run


def contents(folder="."):
    return {path.as_posix(): path.read_bytes() for path in sorted(Path(folder).rglob("[!.]*")) if path.is_file()}


def names(folder):
    return [Path(name).name for name in contents(folder)]


def source(folder):
    return Folder(Path(folder), CATEGORIES["chair"])


@pytest.mark.parametrize(
    ("theirs", "arguments"),
    [
        ("s/chair_2.ply", (*COMPLETE, "s/chair.ply", "-o", "s/", "--samples=2")),
        ("s/chair.png", (*COMPLETE, "s/chair.ply", "-o", "s/", "--samples=2", "--preview")),
        ("s/day2/chair.ply", (*COMPLETE, "s", "-o", "s/day2")),
        ("proj/labels.json", (*SEGMENT, "s", "-o", "proj/")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_file_is_replaced_only_with_overwrite(run, refused, theirs, arguments):
    Path(theirs).parent.mkdir(exist_ok=True)
    Path(theirs).write_text("mine")
    before = contents()
    assert f"{Path(theirs)} would be replaced" in refused(*arguments) and contents() == before
    run(*arguments, "--overwrite")
    first = contents()
    run(*arguments)
    assert first[theirs] != b"mine" and contents() == first


@pytest.mark.parametrize("option", ["--samples=2", "--format=pcd"])
def test_results_beside_their_inputs_are_not_taken_for_inputs(run, option):
    run(*COMPLETE, "s", "-o", "s", option)
    first = contents()
    run(*COMPLETE, "s", "-o", "s", option)
    assert contents() == first


def test_earlier_samples_go_unless_they_are_the_users_or_another_inputs(run):
    run(*COMPLETE, "s", "-o", "out", "--samples=3")
    run(*COMPLETE, "s", "-o", "out", "--samples=2")
    assert names("out") == ["chair_1.ply", "chair_2.ply"]
    run(*COMPLETE, "s", "-o", "out")
    assert names("out") == ["chair.ply"]
    run(*COMPLETE, "s", "-o", "out", "--samples=2", "--format=pcd")
    assert names("out") == ["chair_1.pcd", "chair_2.pcd"]
    Path("out/chair_2.pcd").write_text("edited")
    run(*COMPLETE, "s/chair.ply", "-o", "out/chair_7.ply")
    assert "chair_2.pcd for samples" in run(*COMPLETE, "s", "-o", "out")
    run(*COMPLETE, "s", "-o", "out")
    assert names("out") == ["chair.ply", "chair_2.pcd", "chair_7.ply"]


def test_an_earlier_sample_that_is_now_the_input_stays(run):
    run(*COMPLETE, "s", "-o", "out", "--samples=2")
    run(*COMPLETE, "out/chair_2.ply", "-o", "out/chair.ply")
    assert names("out") == ["chair.ply", "chair_2.ply"]


def test_a_file_that_cannot_be_written_does_not_shift_the_next_ones_answers(run, refused, legless):
    write_cloud("s/a.ply", Cloud(legless[::2], columns={f"c{n}": legless[::2, 0] for n in range(400)}))
    assert "1 of 2 files failed" in refused(*COMPLETE, "s", "-o", "out", "--samples=2", "--format=las")
    run(*COMPLETE, "s/chair.ply", "-o", "alone", "--samples=2", "--format=las")
    assert np.allclose(read_cloud("out/chair_1.las").points, read_cloud("alone/chair_1.las").points, atol=1e-4)


@pytest.mark.parametrize("suffix", ["ply", "pcd", "xyz", "npy", "laz"])
def test_every_column_goes_through_and_new_points_take_the_nearest_colour(run, legless, suffix):
    count = len(legless)
    rows = np.arange(count)
    colours = np.random.default_rng(0).integers(0, 256, legless.shape).astype(np.uint8)
    columns = {"nx": legless[:, 0], "ny": legless[:, 1], "nz": legless[:, 2], "intensity": rows.astype(np.uint16)}
    write_cloud("in.ply", Cloud(legless, colours, rows % 50, columns=columns))
    run(*COMPLETE, "in.ply", "-o", f"out.{suffix}")
    done = read_cloud(f"out.{suffix}")
    for name, column in (columns | {"input_label": rows % 50}).items():
        assert np.allclose(done.columns[name][:count], column)
        assert set(done.columns[name][count:]) == {-1 if name == "input_label" else 0}
    surface = np.flatnonzero(done.labels[:count] >= 0)
    nearest = surface[cdist(done.points[count:], legless[surface]).argmin(1)]
    assert np.array_equal(done.colours[:count], colours) and (done.colours[count:] == colours[nearest]).mean() > 0.99
    if suffix == "laz":
        assert np.array_equal(laspy.read("out.laz").synthetic, done.generated)


@pytest.mark.parametrize("suffix", ["ply", "npy"])
def test_invented_points_stay_marked_through_later_commands(run, legless, suffix):
    run(*COMPLETE, "s/chair.ply", "-o", f"once.{suffix}")
    run(*SEGMENT, f"once.{suffix}", "-o", f"parts.{suffix}")
    run(*COMPLETE, f"parts.{suffix}", "-o", f"twice.{suffix}")
    assert read_cloud(f"twice.{suffix}").generated.tolist() == [False] * len(legless) + [True] * 2048


def test_what_is_passed_over_is_named(run, legless):
    Path("s/room.fbx").write_text("a mesh")
    Path("s/notes.csv").write_text("x,y,z,note\nnan,0,0,a\n" + "".join(f"{x},{y},{z},ok\n" for x, y, z in legless))
    said = run(*COMPLETE, "s", "-o", "out")
    assert all(text in said for text in ("skipped room.fbx", "left out 1 of its rows", "left out text column note"))


def test_columns_are_named_for_the_files_that_lack_names(run, refused, legless):
    assert "no input is one" in refused(*COMPLETE, "s", "-o", "out", "--columns=id,x,y,z")
    np.savetxt("s/ids.txt", np.column_stack([1001 + np.arange(len(legless)), legless]))
    assert "--columns" in refused(*COMPLETE, "s/ids.txt", "-o", "out")
    assert "x, y and z among them" in refused(*COMPLETE, "s", "-o", "out", "--columns=id,x,y")
    run(*COMPLETE, "s", "-o", "out", "--columns=id,x,y,z")
    assert np.allclose(read_cloud("out/ids.ply").points, read_cloud("out/chair.ply").points, atol=1e-4)


def test_a_format_that_cannot_be_obeyed_is_refused(refused):
    assert "--format pcd" in refused(*COMPLETE, "s", "-o", "out.ply", "--format=pcd")
    assert "cannot write .e57" in refused(*COMPLETE, "s", "-o", "out.e57")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_latin_1_name_is_kept(run):
    name = os.fsdecode(b"st\xfchl.ply")
    Path("s/chair.ply").rename(Path("s", name))
    for _ in range(2):
        run(*SEGMENT, "s", "-o", "out/test")
    assert names("out") == ["labels.json", name] and source("out").up == "z"


def test_a_labels_record_speaks_only_of_the_files_that_segment_wrote(run, legless):
    write_cloud("proj/data/chair.ply", Cloud(legless, labels=np.zeros(len(legless))))
    run(*SEGMENT, "s", "-o", "proj/")
    assert (source("proj/data").up, source("proj/data").labelled_by) == (None, "the files' own labels")
    assert (source("proj").up, source("proj").front, source("proj").labelled_by) == ("z", "-y", "model-labelled")
    Path("proj/train").mkdir()
    Path("proj/chair.ply").rename("proj/train/moved.ply")
    assert source("proj").up == "z"
    with pytest.raises(PartlabError, match="not a table's"):
        Folder(Path("proj"), CATEGORIES["table"])
    shutil.copy("proj/data/chair.ply", "proj/train")
    assert (source("proj").up, source("proj").labelled_by) == (None, "model-labelled and the files' own labels")


def test_a_second_segment_keeps_the_record_of_the_first(run, legless):
    write_cloud("other.ply", Cloud(legless[::2]))
    run(*SEGMENT, "s", "-o", "out")
    run(*SEGMENT, "other.ply", "-o", "out")
    assert (source("out").up, source("out").labelled_by) == ("z", "model-labelled")


@pytest.mark.parametrize("content", ['{"0": "back"}', '["back"]', "not JSON", '{"format": "coco", "parts": []}'])
def test_a_users_own_labels_json_is_ignored(content):
    Path("s/labels.json").write_text(content)
    assert source("s").labelled_by == "the files' own labels"


def test_a_format_1_record_speaks_of_its_folder_and_splits_and_a_newer_one_is_refused():
    for folder in ("s/data", "s/chair/train"):
        Path(folder).mkdir(parents=True)
        shutil.copy("s/chair.ply", folder)
    shutil.copy(STORED / "labels_1.json", "s/labels.json")
    assert [(source(folder).up, source(folder).front) for folder in ("s", "s/chair")] == [("z", "-y")] * 2
    assert source("s/data").up is None
    Path("s/labels.json").write_text(json.dumps({"format": 99, "labelled_by": "model-labelled"}))
    with pytest.raises(PartlabError, match="upgrade partlab"):
        source("s")
