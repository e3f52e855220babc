"""Every column is read as what it is, and written again."""

import base64
import json
from importlib.util import find_spec

import laspy
import numpy as np
import pytest
import trimesh
from conftest import require
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from partlab import InputWarning, PartlabError, read_cloud, read_points
from partlab.cli.batch import FORMATS
from partlab.files import WRITABLE, Cloud, write_cloud

rng = np.random.default_rng(0)
POINTS = rng.uniform(-1, 1, (48, 3)).round(4)
COLOURS = rng.integers(0, 256, (48, 3)).astype(np.uint8)
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
IDS = 1001 + 3 * np.arange(48)
BOX = trimesh.creation.box((2, 4, 6))


def table(*columns, separator=","):
    return "".join(separator.join(f"{value:.10g}" for value in row) + "\n" for row in np.column_stack(columns))


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(IDS, POINTS), "may be an id"),
        (table(IDS * 0, POINTS, separator=" "), "may be an id"),
        (table(IDS, (POINTS * 1000).round()), "may be an id"),
        ("time,pos_x,pos_y,pos_z\n" + table(IDS / 7, POINTS), "only time, pos_x, pos_y, pos_z"),
        ("# t px py pz\n" + table(IDS / 7, POINTS, separator=" "), "only t, px, py, pz"),
        ("Point ID X Y Z\n" + table(IDS, POINTS, separator=" "), "names 5 columns but its rows have 4"),
    ],
    ids=range(6),
)
def test_doubtful_columns_are_refused_until_they_are_named(tmp_path, content, cause):
    path = saved(tmp_path, "cloud.txt", content)
    with pytest.raises(PartlabError, match=f"{cause}.*--columns"):
        read_points(path)
    cloud = read_cloud(path, columns="id,x,y,z")
    assert list(cloud.columns) == ["id"]
    assert np.allclose(cloud.points, POINTS) or np.allclose(cloud.points / 1000, POINTS, atol=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (",0.5,0.25,200,120,40\n" + table(POINTS, COLOURS), "line 1 "),
        ("x,y,z,r,g,b\n,0.5,0.25,200,120,40\n" + table(POINTS, COLOURS), "line 2 "),
        (" 0.5 0.25 200 120 40\n" + table(POINTS, COLOURS, separator=" "), "line 1 "),
        ("0.5 0.25\n" + table(POINTS, separator=" "), "line 1 "),
        ("x,y,z\n0.5,,\n" + table(POINTS), "line 2 "),
        ("pos_z,pos_y,pos_x\n" + table(POINTS), "--columns"),
        ("x,y,z,X\n" + table(POINTS, IDS), "two of its columns"),
        ("#DIV/0!,0.5,0.25,200,120,40\n" + table(POINTS, COLOURS), "line 1 "),
        ("".join(f"({abs(x)}),{y},{z},200,120,40\n" for x, y, z in POINTS), "line 1 "),
        (table(POINTS).replace("\n", ",chair\n") + table([POINTS.sum(0)]).replace("\n", ",Total"), "total"),
    ],
    ids=range(10),
)
def test_a_gap_or_a_strange_header_shifts_no_column(tmp_path, content, cause):
    with pytest.raises(PartlabError, match=cause):
        read_points(saved(tmp_path, "cloud.csv", content))


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("x,y,z\n0,1,2\n" + table(POINTS), [[0, 1, 2]]),
        ("49\n0 1 2\n" + table(POINTS, separator=" "), [[0, 1, 2]]),
        ("0,1,2\n" + table(POINTS), []),
        ("a,b,c\n" + table(POINTS), []),
        (",x,y,z\n70,,,\n71,,,\n" + table(IDS, POINTS), []),
        ("x,y,z,intensity\n1,2,3,\n" + table(POINTS, IDS), [[1, 2, 3]]),
    ],
    ids=range(6),
)
def test_the_first_row_is_a_point_only_if_it_is_one(tmp_path, content, first):
    assert read_points(saved(tmp_path, "cloud.csv", content)).tolist() == first + POINTS.tolist()


def test_colmap_points_read_with_their_colours(tmp_path):
    header = (
        "# 3D point list\n#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n# Number: 48\n"
    )
    rows = table(IDS, POINTS, COLOURS, IDS / 7, separator=" ").splitlines()
    content = header + "".join(f"{row}{' 3 7' * (2 + number % 5)}\n" for number, row in enumerate(rows))
    cloud = read_cloud(saved(tmp_path, "points3D.txt", content))
    assert np.array_equal(cloud.points, POINTS) and np.array_equal(cloud.colours, COLOURS)


def test_open3ds_text_formats_are_named_by_their_extension(tmp_path):
    coloured = read_cloud(saved(tmp_path, "a.xyzrgb", table(POINTS, COLOURS / 255, separator=" ")))
    with_normals = read_cloud(saved(tmp_path, "a.xyzn", table(POINTS, NORMALS, separator=" ")))
    assert np.array_equal(coloured.colours, COLOURS) and with_normals.colours is None
    assert np.allclose(with_normals.columns["nz"], NORMALS[:, 2])


def test_a_column_of_text_is_reported(tmp_path):
    content = "x,y,z,note\n" + table(POINTS).replace("\n", ",chair #2\n")
    assert read_cloud(saved(tmp_path, "a.csv", content)).unread == ["text column note"]


@pytest.mark.parametrize("array", [POINTS.reshape(6, 8, 3), POINTS.T[None], POINTS[None], POINTS.T], ids=np.shape)
def test_frames_and_batches_of_one_read(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    assert np.array_equal(read_points(tmp_path / "a.npy"), POINTS)
    assert np.array_equal(read_points(tmp_path / "a.npz"), POINTS)


@pytest.mark.parametrize("shape", [(8, 2048, 3), (8, 3, 2048), (6, 2048)])
def test_several_clouds_in_one_array_are_refused(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.ones(shape))
    with pytest.raises(PartlabError, match="cloud per file"):
        read_points(tmp_path / "a.npy")


def test_an_archive_gives_its_other_arrays_as_columns(tmp_path):
    np.savez(tmp_path / "a.npz", normals=NORMALS, points=POINTS, rgb=COLOURS, ring=IDS, scale=2, notes={"by": "me"})
    cloud = read_cloud(tmp_path / "a.npz")
    assert np.array_equal(cloud.points, POINTS) and np.array_equal(cloud.colours, COLOURS)
    assert list(cloud.columns) == ["nx", "ny", "nz", "ring"] and sorted(cloud.unread) == ["array notes", "array scale"]
    np.savez(tmp_path / "a.npz", **dict(zip("xyz", POINTS.T, strict=True)))
    assert np.array_equal(read_points(tmp_path / "a.npz"), POINTS)
    np.savez(tmp_path / "a.npz", partial=POINTS, complete=POINTS)
    with pytest.raises(PartlabError, match="partial, complete"):
        read_points(tmp_path / "a.npz")


def test_a_splat_has_colours_and_a_ply_may_hold_int64(tmp_path):
    harmonics = (COLOURS / 255 - 0.5) / 0.28209479177387814
    names = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2"]
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 48\n"
    header += "".join(f"property double {name}\n" for name in names) + "property int64 time\nend_header\n"
    times = 2**60 + IDS
    rows = np.rec.fromarrays([*POINTS.T, *harmonics.T, times])
    cloud = read_cloud(saved(tmp_path, "splat.ply", header.encode() + rows.tobytes()))
    assert np.array_equal(cloud.colours, COLOURS) and np.array_equal(cloud.columns["time"], times)
    write_cloud(tmp_path / "out.ply", cloud)
    halves = read_cloud(tmp_path / "out.ply").columns
    assert np.array_equal((halves["time_high"].astype(np.int64) << 32) + halves["time_low"], times)


def boxes_obj(relative):
    return "".join(
        "".join(f"v {x + 10 * box} {y} {z}\n" for x, y, z in BOX.vertices)
        + "".join("f {} {} {}\n".format(*face + (-8 if relative else 1 + 8 * box)) for face in BOX.faces)
        for box in range(3)
    )


@pytest.mark.parametrize(
    "content",
    [
        boxes_obj(relative=True),
        "\ufeff" + boxes_obj(False),
        boxes_obj(False).replace(" ", "\t"),
        boxes_obj(False).replace("\n", " # note\r\n  "),
        "# Gerät\n".encode("latin-1") + boxes_obj(False).encode(),
    ],
    ids=["relative", "byte order mark", "tabs", "indented with comments", "Latin-1 comment"],
)
def test_every_spelling_of_an_obj_gives_the_same_points(tmp_path, content):
    plain = read_points(saved(tmp_path, "plain.obj", boxes_obj(relative=False)))
    assert np.ptp(plain[:, 0]) == pytest.approx(22)
    assert np.array_equal(read_points(saved(tmp_path, "other.obj", content)), plain)


def test_off_and_obj_vertices_keep_colours_and_normals(tmp_path):
    faces = table(np.full(12, 3), BOX.faces, separator=" ")
    vertices = table(BOX.vertices, np.tile([200, 120, 40, 255], (8, 1)), separator=" ")
    assert (read_cloud(saved(tmp_path, "a.off", f"COFF\n8 12 0\n{vertices}{faces}")).colours == (200, 120, 40)).all()
    lines = zip(table(POINTS, COLOURS / 255).splitlines(), table(NORMALS).splitlines(), strict=True)
    cloud = read_cloud(saved(tmp_path, "a.obj", "".join(f"v {v}\nvn {n}\n" for v, n in lines).replace(",", " ")))
    assert np.array_equal(cloud.colours, COLOURS) and np.allclose(cloud.columns["nx"], NORMALS[:, 0])


def test_a_scene_gives_its_cloud_and_not_the_camera_markers(tmp_path):
    trimesh.Scene([trimesh.PointCloud(POINTS, COLOURS), BOX]).export(tmp_path / "scene.glb")
    cloud = read_cloud(tmp_path / "scene.glb")
    assert np.allclose(cloud.points, POINTS) and np.array_equal(cloud.colours, COLOURS) and cloud.unread


def quantised_gltf(folder, uri, **more):
    stored = np.pad((POINTS * 32767).round().astype("<i2"), ((0, 0), (0, 1))).tobytes()
    (folder / "the points.bin").write_bytes(stored)
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "translation": [0, 5, 0]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}],
        "accessors": [{"componentType": 5122, "normalized": True, "count": 48, "type": "VEC3", "bufferView": 0}],
        "bufferViews": [{"buffer": 0, "byteLength": len(stored), "byteStride": 8}],
        "buffers": [{"uri": uri or f"data:;base64,{base64.b64encode(stored).decode()}", "byteLength": len(stored)}],
    }
    return saved(folder, "scene.gltf", json.dumps(tree | more))


@pytest.mark.parametrize("uri", [None, "the%20points.bin"])
def test_a_quantised_gltf_has_its_true_size_and_place(tmp_path, uri):
    assert np.allclose(read_points(quantised_gltf(tmp_path, uri)) - (0, 5, 0), POINTS, atol=1e-4)


def test_a_gltf_that_cannot_be_read_gets_the_reason(tmp_path):
    with pytest.raises(PartlabError, match="Draco"):
        read_points(quantised_gltf(tmp_path, None, extensionsRequired=["KHR_draco_mesh_compression"]))
    with pytest.raises(PartlabError, match="not in its folder"):
        read_points(quantised_gltf(tmp_path, f"../{tmp_path.name}/the points.bin"))


def test_the_scans_of_an_e57_are_moved_by_their_poses(tmp_path):
    pye57 = pytest.importorskip("pye57")
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        x, y, z = POINTS.T.copy()
        shared = {"cartesianZ": z, "intensity": z**2, "cartesianInvalidState": (np.arange(48) == 0).astype(np.int8)}
        shared |= dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOURS.T.copy(), strict=True))
        file.write_scan_raw({"cartesianX": x, "cartesianY": y, **shared})
        quarter_turn = np.array([1, 0, 0, 1]) / 2**0.5
        turned = {"cartesianX": y, "cartesianY": 5 - x, **shared}
        file.write_scan_raw(turned, rotation=quarter_turn, translation=np.array([5.0, 0, 0]))
    cloud = read_cloud(tmp_path / "a.e57")
    assert np.allclose(cloud.points, np.tile(POINTS[1:], (2, 1)), atol=1e-5) and cloud.dropped == 2
    assert np.array_equal(cloud.colours[:47], COLOURS[1:]) and list(cloud.columns) == ["intensity"]


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.sampled_from(WRITABLE),
    st.dictionaries(
        st.sampled_from(["ring", "Range", "scalar_Höhe", "gps_time"]),
        st.sampled_from(["?", "i1", "u1", ">i2", "u2", "i4", "u4", "f2", "f4", ">f8"]).flatmap(
            lambda kind: arrays(kind, 48)
        ),
    ),
    st.booleans(),
)
def test_any_columns_read_back_from_any_format(tmp_path_factory, suffix, columns, coloured):
    path = tmp_path_factory.getbasetemp() / f"columns{suffix}"
    with np.errstate(invalid="ignore"):
        write_cloud(path, Cloud(POINTS, COLOURS if coloured else None, IDS % 4 - 1, columns=columns), IDS > 1100)
        cloud = read_cloud(path)
        for name, column in columns.items():
            assert np.array_equal(cloud.columns[name].astype(column.dtype), column, equal_nan=True)
    assert np.allclose(cloud.points, POINTS, atol=1e-7, rtol=0) and np.array_equal(cloud.labels, IDS % 4 - 1)
    assert np.array_equal(cloud.generated, IDS > 1100) and np.array_equal(cloud.colours, COLOURS if coloured else None)


def test_the_command_offers_every_writable_format():
    assert [f".{name}" for name in FORMATS] == list(WRITABLE)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".xyz"])
def test_open3d_reads_what_is_written(tmp_path, suffix):
    require(find_spec("open3d"), "Open3D")
    import open3d

    columns = dict(zip(("nx", "ny", "nz"), NORMALS.T, strict=True)) | {"id": IDS, "scan time": IDS / 7}
    write_cloud(path := tmp_path / f"out{suffix}", Cloud(POINTS + 50, COLOURS, IDS % 4, columns=columns), IDS > 1100)
    cloud = open3d.io.read_point_cloud(str(path))
    assert np.allclose(cloud.points, POINTS + 50, atol=1e-5, rtol=0)
    if suffix != ".xyz":
        assert np.allclose(cloud.colors, COLOURS / 255) and np.allclose(cloud.normals, NORMALS)


@pytest.mark.parametrize("points", [POINTS + 5e4, POINTS * 4321 + 8e5], ids=["object", "survey"])
def test_a_pcd_in_map_coordinates_stays_exact_with_a_warning(tmp_path, points):
    with pytest.warns(InputWarning, match="Open3D"):
        write_cloud(tmp_path / "a.pcd", Cloud(points))
    assert np.array_equal(read_points(tmp_path / "a.pcd"), points)


@pytest.mark.parametrize(("point_format", "name"), [(3, "out.las"), (7, "out.laz")])
def test_las_keeps_every_dimension_and_its_reference_system(tmp_path, point_format, name):
    las = laspy.create(point_format=point_format)
    las.add_extra_dim(laspy.ExtraBytesParams("height", "i2", scales=np.array([0.5]), offsets=np.array([0.0])))
    las.header.offsets = [5e6] * 3
    las.header.scales = [1e-4] * 3
    las.x, las.y, las.z = (POINTS + 5e6).T
    las.red, las.green, las.blue = COLOURS.T * np.uint16(256)
    for dimension, values in {
        "intensity": IDS,
        "classification": IDS % 9,
        "gps_time": IDS / 7,
        "height": IDS / 2,
    }.items():
        las[dimension] = values
    system = laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["ETRS89 / UTM zone 32N"]')
    if point_format == 7:
        las.evlrs = laspy.vlrs.vlrlist.VLRList([system])
    else:
        las.vlrs.append(system)
    las.write(tmp_path / "in.las")
    cloud = read_cloud(tmp_path / "in.las")
    assert np.array_equal(cloud.colours, COLOURS)
    write_cloud(tmp_path / name, cloud)
    written = laspy.read(tmp_path / name)
    assert all(np.array_equal(written[name], las[name]) for name in las.point_format.dimension_names)
    assert system.string in [getattr(record, "string", "") for record in [*written.vlrs, *(written.evlrs or ())]]
    with pytest.warns(InputWarning, match="coordinate reference system"):
        write_cloud(tmp_path / "out.ply", cloud)


@pytest.mark.parametrize("suffix", ["ply", "pcd"])
def test_a_header_with_bare_carriage_returns_is_refused_for_that(tmp_path, suffix):
    write_cloud(path := tmp_path / f"scan.{suffix}", Cloud(np.eye(3)))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(PartlabError, match="carriage return"):
        read_cloud(path)
