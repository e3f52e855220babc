"""Generated chairs written in each data set's own layout."""

import json

import h5py
import lmdb
import msgpack
import numpy as np

from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

CHAIRS = [generate("chair", number, 600) for number in range(12)]
SPLITS = {"train": range(8), "val": range(8, 10), "test": range(10, 12)}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.savetxt(path, content, "%d" if content.dtype.kind == "i" else "%.7f")
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def write_h5(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update({name: np.array(array) for name, array in arrays.items()})


def facing_x(points):
    return np.stack([points[:, 2], points[:, 1], -points[:, 0]], 1)


def z_up(points):
    return np.stack([points[:, 0], -points[:, 2], points[:, 1]], 1)


def partnet_h5(root):
    for split, numbers in SPLITS.items():
        folder, labels = (
            root / "sem_seg_h5/Chair-1",
            [np.array([2, 5, 4, 3])[CHAIRS[n].labels] for n in numbers],
        )
        write_h5(
            folder / f"{split}-00.h5",
            data=[CHAIRS[n].points for n in numbers],
            data_num=[600] * len(numbers),
            label_seg=labels,
        )
        write(folder / f"{split}_files.txt", f"./{split}-00.h5\n")


def partnet_v0(root):
    def node(number, name, *children):
        return {"id": number, "name": name, **({"children": list(children)} if children else {})}

    base = node(3, "chair_base", node(9, "star_leg_base", node(12, "leg")))
    tree = node(
        0,
        "chair",
        node(1, "chair_back", node(10, "back_surface")),
        node(11, "chair_seat"),
        base,
        node(13, "chair_arm"),
    )
    for split, numbers in SPLITS.items():
        write(
            root / f"stats/train_val_test_split/Chair.{split}.json",
            [{"model_id": f"m{n}", "anno_id": str(n)} for n in numbers],
        )
        for n in numbers:
            write(root / f"data_v0/{n}/meta.json", {"model_id": f"m{n}", "model_cat": "Chair"})
            write(root / f"data_v0/{n}/result.json", [tree])
            write(root / f"data_v0/{n}/point_sample/pts-10000.txt", CHAIRS[n].points)
            write(root / f"data_v0/{n}/point_sample/label-10000.txt", CHAIRS[n].labels + 10)


def _shapenet_lists(root):
    write(root / "synsetoffset2category.txt", "Chair\t03001627\n")
    for split, numbers in SPLITS.items():
        listing = [f"shape_data/03001627/{n}" for n in numbers] + ["shape_data/04379243/a_table"]
        write(root / f"train_test_split/shuffled_{split}_file_list.json", listing)


def shapenet_original(root):
    _shapenet_lists(root)
    for n, chair in enumerate(CHAIRS):
        write(root / f"03001627/points/{n}.pts", facing_x(chair.points) / 2)
        write(root / f"03001627/points_label/{n}.seg", chair.labels + 1)


def shapenet_normal(root):
    _shapenet_lists(root)
    for n, chair in enumerate(CHAIRS):
        write(root / f"03001627/{n}.txt", np.c_[facing_x(chair.points), chair.points, chair.labels + 12])


def shapenet_h5(root):
    for split, numbers in SPLITS.items():
        data, pid = [facing_x(CHAIRS[n].points) for n in numbers], [CHAIRS[n].labels + 12 for n in numbers]
        write_h5(
            root / f"ply_data_{split}0.h5",
            data=[*data, data[0]],
            pid=[*pid, pid[0]],
            label=[[4]] * len(data) + [[15]],
        )


def folder(root, labelled=True):
    """In millimetres, z up, far from the origin."""
    for split, numbers in SPLITS.items():
        for n in numbers:
            cloud = Cloud(
                z_up(CHAIRS[n].points).astype(float) * 500 + 1e6,
                labels=CHAIRS[n].labels if labelled else None,
            )
            write_cloud(root / f"Chair/{split}/{n}.ply", cloud)


def scans(root):
    for split, numbers in SPLITS.items():
        for n in numbers:
            write_cloud(root / f"{split}/{n}.xyz", Cloud(z_up(CHAIRS[n].points[CHAIRS[n].labels != 2])))
            if split == "test":
                write_cloud(root / f"test_complete/{n}.npy", Cloud(z_up(CHAIRS[n].points)))


def _write_lmdb(path, records):
    def packed(array):
        return {
            b"nd": True,
            b"type": array.dtype.str,
            b"kind": b"",
            b"shape": array.shape,
            b"data": array.tobytes(),
        }

    path.parent.mkdir(parents=True, exist_ok=True)
    with lmdb.open(str(path), subdir=False, map_size=2**24) as file, file.begin(write=True) as table:
        table.put(b"__id_dict__", msgpack.packb({record[0]: index for index, record in enumerate(records)}))
        for index, record in enumerate(records):
            table.put(str(index).encode(), msgpack.packb(record, default=packed))


def usspa(root):
    for split, numbers in (("train", range(10)), ("test", SPLITS["test"])):
        records = [[f"scene{n}-chair-0", CHAIRS[n].points[:300], CHAIRS[n].points, *np.zeros((3, 3))] for n in numbers]
        _write_lmdb(root / f"RealComData/realcom_data_{split}.lmdb", [*records, ["scene0-table-1", *records[0][1:]]])
    _write_lmdb(
        root / "RealComShapeNetData/shapenet_data.lmdb",
        [[f"chair_{n}", chair.points] for n, chair in enumerate(CHAIRS)],
    )


def scanobjectnn_h5(root):
    for split, numbers in (("training", range(10)), ("test", SPLITS["test"])):
        arrays = {
            "data": [CHAIRS[n].points for n in numbers],
            "label": [4] * len(numbers),
            "mask": [[0] * 300 + [-1] * 300] * len(numbers),
        }
        for variant in ("", "_augmentedrot"):
            write_h5(root / f"{split}_objectdataset{variant}.h5", **arrays)


def scanobjectnn_raw(root):
    (root / "chair").mkdir(parents=True)
    for n, chair in enumerate(CHAIRS):
        table = np.c_[chair.points, np.zeros((600, 7)), [5] * 300 + [2] * 280 + [7] * 20]
        np.r_[600, table.ravel()].astype("<f4").tofile(root / f"chair/scene{n}_00001.bin")


def _scans_of(shape, count):
    """Each view lacks what lies beyond a random plane."""
    rng = np.random.default_rng(len(shape.id) + int(shape.points[0, 0] * 1e6) % 1000)
    depths = shape.points @ rng.normal(size=(3, count))
    return [shape.points[depth < np.median(depth)] for depth in depths.T]


def pairs(root):
    """z up, in centimetres."""
    for split, numbers in SPLITS.items():
        for n in numbers:
            write_cloud(root / f"{split}/{n}.ply", Cloud(z_up(_scans_of(CHAIRS[n], 1)[0]) * 50))
            write_cloud(root / f"{split}_complete/{n}.npy", Cloud(z_up(CHAIRS[n].points) * 50))


SYNSETS = {"chair": "03001627", "table": "04379243", "lamp": "03636649"}


def pcn(root, counts=(("train", 2), ("val", 1), ("test", 1)), views=2):
    """There is one more chair than there are tables or lamps in the test split."""
    listing = [{"taxonomy_id": synset, "taxonomy_name": name} for name, synset in SYNSETS.items()]
    for kind in listing:
        category, synset = kind["taxonomy_name"], kind["taxonomy_id"]
        for offset, (split, count) in enumerate(counts):
            kind[split] = []
            for number in range(offset, 3 * (count + ((category, split) == ("chair", "test"))), 3):
                shape = generate(category, number, 16384)
                shape.points = facing_x(shape.points) / 2
                kind[split].append(name := f"{category}{number}")
                write_cloud(root / f"{split}/complete/{synset}/{name}.pcd", Cloud(shape.points))
                for view, scan in enumerate(_scans_of(shape, views if split == "train" else 1)):
                    write_cloud(
                        root / f"{split}/partial/{synset}/{name}/{view:02}.pcd", Cloud(scan[: 900 + 700 * view])
                    )
    write(root / "PCN.json", listing)


def shapenet55(root):
    (root / "shapenet_pc").mkdir(parents=True)
    for split, shapes in (("train", range(12)), ("test", range(12, 15))):
        names = []
        for number in shapes:
            category = ("chair", "table")[number % 2]
            names.append(f"{SYNSETS[category]}-{number}.npy")
            np.save(root / "shapenet_pc" / names[-1], generate(category, number, 8192).points * 3 + 1)
        write(root / f"ShapeNet-55/{split}.txt", "\n".join(names))


def mvp(root, older=False):
    for split, shapes in (("train", range(15, 53)), ("test", range(12, 15))):
        made = [generate(("chair", "bed")[number > shapes[-2]], number, 4096) for number in shapes]
        scans = np.array([scan[:2048] for shape in made for scan in _scans_of(shape, 26)])
        complete = np.array([shape.points[-2048:] for shape in made])
        labels = np.repeat([3] * (len(made) - 1) + [8], 26)
        if not older:
            write_h5(root / f"MVP_{split.title()}_CP.h5", incomplete_pcds=scans, complete_pcds=complete, labels=labels)
            continue
        novel = {"novel_incomplete_pcds": scans[-26:], "novel_labels": labels[-26:]}
        write_h5(root / f"mvp_{split}_input.h5", incomplete_pcds=scans[:-26], labels=labels[:-26], **novel)
        write_h5(root / f"mvp_{split}_gt_2048pts.h5", complete_pcds=complete[:-1], novel_complete_pcds=complete[-1:])
