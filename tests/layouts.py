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
