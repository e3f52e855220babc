import os
import shutil

import layouts
import numpy as np
import pytest
import torch
from layouts import CHAIRS, SPLITS

from partlab import PartlabError, ops
from partlab.data import PartData, ScanData, SegmentationData, ShapeData, sensor
from partlab.data.readers import hashed_split
from partlab.data.sensor import TensorRandom
from partlab.data.sources import Source
from partlab.files import Cloud, write_cloud
from partlab.protocols.benchmarks import PartRemoval

SHAPE_LAYOUTS = ("partnet_h5", "partnet_v0", "shapenet_original", "shapenet_normal", "shapenet_h5", "folder")


@pytest.mark.parametrize("layout", SHAPE_LAYOUTS)
def test_every_layout_gives_the_same_labelled_chairs_in_one_frame(tmp_path, layout):
    getattr(layouts, layout)(tmp_path)
    data = ShapeData(source=str(tmp_path))
    for split, numbers in SPLITS.items():
        shapes = data.labelled_shapes(split)
        assert len(shapes) == len(numbers)
        for index, number in enumerate(numbers):
            distances, rows = ops.knn(
                torch.tensor(shapes[index].points)[None], torch.tensor(CHAIRS[number].points)[None], 1
            )
            assert distances.max() < 1e-4
            assert np.array_equal(shapes[index].labels, CHAIRS[number].labels[rows.ravel()])


def test_partnet_node_names_become_styles(tmp_path):
    layouts.partnet_v0(tmp_path)
    assert PartData(source=str(tmp_path)).description("train", 0, 2).true_prompt().endswith("five-star swivel legs")


@pytest.mark.parametrize("layout", ["usspa", "scanobjectnn_h5", "scanobjectnn_raw"])
def test_scan_layouts_give_each_chair_once_without_background(tmp_path, layout):
    getattr(layouts, layout)(tmp_path)
    [reader] = ScanData(scans=str(tmp_path)).scan_readers
    scans = [shapes[index] for shapes in map(reader.split, SPLITS) for index in range(len(shapes))]
    assert len({scan.id for scan in scans}) == len(scans) == 12
    assert all(len(scan.points) == 300 and (scan.complete is not None) == (layout == "usspa") for scan in scans)


def test_usspa_root_also_serves_as_a_source_of_shapes(tmp_path):
    layouts.usspa(tmp_path)
    assert len(ShapeData(source=str(tmp_path), parts=3).labelled_shapes("train")[0].labels) == 600


def test_a_wrong_folder_says_what_was_looked_for(tmp_path):
    with pytest.raises(PartlabError, match=r"(?s)no data here.*sem_seg_h5.*data_v0"):
        ShapeData(source=str(tmp_path)).shapes("train")


def test_unlabelled_chairs_are_refused_with_the_remedy(tmp_path):
    layouts.folder(tmp_path, labelled=False)
    with pytest.raises(PartlabError, match="partlab segment"):
        ShapeData(source=str(tmp_path)).labelled_shapes("train")


def test_finding_a_small_folders_axes_leaves_its_test_split_unread(tmp_path):
    layouts.folder(tmp_path)
    (tmp_path / "Chair/test/10.ply").write_text("unreadable")
    assert len(ShapeData(source=str(tmp_path)).shapes("train")) == 8


def test_sources_mix_by_weight(tmp_path):
    layouts.partnet_h5(tmp_path)
    shapes = ShapeData(source=[Source(str(tmp_path), weight=9), "builtin"], builtin_shapes=24).shapes("train")
    assert len(shapes) == 32
    assert (shapes.draw(4000, np.random.default_rng(0)) < 8).mean() == pytest.approx(0.75, abs=0.03)


def test_a_damaged_shape_is_named_and_can_be_skipped_and_a_change_refreshes_the_cache(tmp_path):
    layouts.folder(tmp_path)
    assert len(ShapeData(source=str(tmp_path)).shapes("train")) == 8
    (tmp_path / "Chair/train/3.ply").write_text("ply\n")
    with pytest.raises(PartlabError, match=r"3\.ply.*skip_damaged"):
        ShapeData(source=str(tmp_path)).shapes("train")
    assert len(ShapeData(source=str(tmp_path), skip_damaged=True).shapes("train")) == 7


@pytest.mark.parametrize(
    "content",
    [
        'id,part,text\n0,back,"tall, proud"\n',
        "\ufeffMy prompts\n\nID;Part;Text\r\n0;Backrest;tall, proud\r\n;;\r\n",
        "0\tback\ttall, proud",
    ],
)
def test_own_prompts_take_precedence(tmp_path, content):
    layouts.partnet_v0(tmp_path)
    (tmp_path / "prompts.csv").write_text(content)
    data = PartData(source=str(tmp_path), prompts=str(tmp_path / "prompts.csv"))
    assert data.description("train", 0, 0).true_prompt() == "tall, proud"
    assert data.description("train", 1, 0).true_prompt().endswith("back")


def test_a_misspelt_part_in_own_prompts_is_named_by_line(tmp_path):
    (tmp_path / "prompts.csv").write_text("id,part,text\nchair-0,bak,low\nchair-3,back,tall\n")
    with pytest.raises(PartlabError, match="line 2"):
        PartData(prompts=str(tmp_path / "prompts.csv"), builtin_shapes=24).settings()


@pytest.mark.parametrize("benchmark", ["removed", "scanned"])
def test_a_case_lacks_its_part_and_does_not_depend_on_the_other_cases(benchmark):
    few, many = (PartRemoval.of(PartData(benchmark, builtin_shapes=count), "test").cases for count in (24, 64))
    case = few.build(5)
    assert few.names[5] == many.names[5] and np.array_equal(case.input, many.build(5).input)
    assert ops.nearest_distances(torch.tensor(case.input)[None], torch.tensor(case.missing)[None]).min() > 0


def test_training_inputs_may_lack_several_parts_and_the_prompt_names_each():
    from partlab.shapes.prompts import named_parts

    data = PartData(builtin_shapes=24, batch_size=64, several_share=0.5)
    *_, removed, wording = data.draw(np.random.default_rng(0))
    assert (removed.sum(1) > 1).any()
    assert [named_parts(data.category, text) for text in wording.text] == [
        row.nonzero()[:, 0].tolist() for row in removed
    ]


def test_a_view_hides_the_far_side():
    sphere = torch.nn.functional.normalize(TensorRandom(0).normal(1, 10000, 3), dim=-1) * 0.8
    seen = sensor.visible(sphere, torch.ones(1, 10000, dtype=torch.bool), torch.zeros(1), torch.zeros(1))
    assert seen[sphere[..., 2] > 0.5].float().mean() > 0.95 and seen[sphere[..., 2] < -0.3].float().mean() < 0.05


def test_simulated_training_scans_come_from_shapes_that_training_never_sees_whole():
    data = ScanData(builtin_shapes=24)
    assert sorted(data.scans("train").ids + data.training_shapes.ids) == sorted(data.shapes("train").ids)
    assert data.describe("train")["scans"] == ["simulated from held-out source shapes"]


def test_cluster_parts_lie_in_the_same_place_on_every_shape():
    shapes = SegmentationData(category="bin", builtin_shapes=24).labelled_shapes("test")
    for shape in (shapes[index] for index in range(len(shapes))):
        assert shape.points[shape.labels == 0, 1].mean() < 0 < shape.points[shape.labels == 3, 1].mean()


def test_a_partnet_shape_without_parts_or_outside_the_official_splits_is_left_out(tmp_path):
    layouts.partnet_v0(tmp_path)
    layouts.write(
        tmp_path / "data_v0/0/result.json", [{"id": 0, "name": "chair", "children": [{"id": 10, "name": "hammock"}]}]
    )
    unlisted = next(f"m{n}" for n in range(100, 200) if hashed_split(f"m{n}") == "test")
    shutil.copytree(tmp_path / "data_v0/1", tmp_path / "data_v0/99")
    layouts.write(tmp_path / "data_v0/99/meta.json", {"model_id": unlisted, "model_cat": "Chair"})
    data = ShapeData(source=str(tmp_path))
    assert [data.labelled_shapes(split).ids for split in ("train", "test")] == [list("1234567"), ["10", "11"]]


def test_the_cache_refills_what_is_damaged_and_removes_only_its_own_outdated_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTLAB_CACHE", str(cache := tmp_path / "cache"))
    layouts.folder(data := tmp_path / "data")

    def entries():
        assert len(ShapeData(source=Source(str(data), "z", "-y")).shapes("train")[7].points) == 600
        return sorted(path for path in cache.iterdir() if path.is_dir())

    [entry] = entries()
    for name, content in (("index.json", "{"), ("index.json", "[]"), ("points", "cut off")):
        (entry / name).write_text(content)
        assert entries() == [entry]
    unused, mine = shutil.copytree(entry, cache / ("0" * 16)), shutil.copytree(entry, cache / "thesis")
    for folder in (unused, mine, data / "Chair/train/0.ply"):
        os.utime(folder, (0, 0))
    assert len(found := entries()) == 2 and mine in found and entry not in found


def test_a_file_name_that_is_not_utf8_is_a_shape_like_any_other(tmp_path):
    for number, chair in enumerate(CHAIRS):
        write_cloud(tmp_path / os.fsdecode(b"si\xe8ge%d.ply" % number), Cloud(chair.points, labels=chair.labels))
    data = PartData(source=Source(str(tmp_path), "y", "+z"))
    protocol = PartRemoval.of(data, "train")
    assert protocol.cases.build(0).name.startswith("si\\xe8ge") and protocol.diversity_cases
