import struct

import laspy
import lzf
import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from partlab import PartlabError, read_cloud, read_points
from partlab.files import Cloud, write_cloud

rng = np.random.default_rng(0)
POINTS = (rng.normal(size=(40, 3)) * 10).round(3)
COLOURS = rng.integers(0, 256, (40, 3)).astype(np.uint8)


def rows(separator=" ", before="", after="", end="\n", number=str):
    return "".join(
        before.format(i) + separator.join(map(number, point)) + after + end for i, point in enumerate(POINTS)
    )


def with_commas(value):
    return str(value).replace(".", ",")


TEXTS = {
    "clean": rows(),
    "tabs and CRLF": rows("\t", end="\r\n"),
    "byte order mark": "\ufeff" + rows(","),
    "CloudCompare": "//X Y Z\n40\n" + rows(),
    "two PTS scans": "20\n" + rows().replace(rows().splitlines()[20], "20\n" + rows().splitlines()[20]),
    "title and header": "Scan of chair 12, room 3\n\nX (m),Y (m),Z (m)\n" + rows(","),
    "decimal commas": "x;y;z\n" + rows(";", number=with_commas),
    "decimal commas and spaces": rows(" ", number=with_commas),
    "quoted decimal commas": rows(",", number=lambda value: f'"{with_commas(value)}"'),
    "spaces after commas": rows(", "),
    "trailing separator": rows(",", after=","),
    "empty rows": rows(",", end="\n,,\n\n"),
    "index column": ",x,y,z\n" + rows(",", before="{},"),
    "unnamed index column": rows(",", before="{},"),
    "pandas": ",0,1,2\n" + rows(",", before="{},"),
    "name column": "name,X,Y,Z,note\n" + rows(",", before="P{},", after=",ok"),
    "reordered": "z,y,x\n" + "".join(f"{z},{y},{x}\n" for x, y, z in POINTS),
    "missing pixels": rows() + "nan nan nan\n",
    "exponents": rows(number=lambda value: f"{value:.6E}"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(tmp_path, name):
    (path := tmp_path / "cloud.CSV").write_bytes(TEXTS[name].encode())
    assert np.array_equal(read_points(path), POINTS)


def ply(encoding, faces=(), count=40):
    header = f"ply\nformat {encoding} 1.0\nelement vertex {count}\n" + "".join(f"property double {a}\n" for a in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    if encoding == "ascii":
        return (header + rows() + "".join(f"{len(f)} {' '.join(map(str, f))}\n" for f in faces)).encode()
    order = ">" if "big" in encoding else "<"
    lists = b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
    return header.encode() + POINTS.astype(f"{order}f8").tobytes() + lists


def pcd(encoding, count=40):
    header = f"VERSION .7\nFIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nWIDTH {count}\nHEIGHT 1\nDATA {encoding}\n".encode()
    packed = lzf.compress(POINTS.T.tobytes(), 2000)
    bodies = {"ascii": rows().encode(), "binary": POINTS.tobytes()}
    return header + bodies.get(encoding, struct.pack("<II", len(packed), POINTS.nbytes) + packed)


PLY_ENCODINGS = ("ascii", "binary_little_endian", "binary_big_endian")
CLOUDS = {f"{e}.ply": ply(e) for e in PLY_ENCODINGS} | {
    f"{e}.pcd": pcd(e) for e in ("ascii", "binary", "binary_compressed")
}
MESHES = {f"mesh_{e}.ply": ply(e, [(0, 1, 2), (3, 4, 5, 6)]) for e in PLY_ENCODINGS}


@pytest.mark.parametrize("name", CLOUDS)
def test_every_encoding_reads_whole_and_is_refused_when_cut(tmp_path, name):
    (path := tmp_path / name).write_bytes(CLOUDS[name])
    assert np.array_equal(read_points(path), POINTS)
    path.write_bytes(CLOUDS[name][:-100])
    with pytest.raises(PartlabError, match=f"{name}.*cut off"):
        read_points(path)


@pytest.mark.parametrize("name", MESHES)
def test_polygons_become_triangles(tmp_path, name):
    (path := tmp_path / name).write_bytes(MESHES[name])
    assert read_cloud(path, surface=False).triangles.tolist() == [[0, 1, 2], [3, 4, 5], [3, 5, 6]]


@pytest.mark.parametrize("extension", ["obj", "off", "stl", "glb", "ply"])
def test_a_mesh_is_sampled_on_its_surface_by_area(tmp_path, extension):
    trimesh.creation.box((2, 4, 6)).export(path := tmp_path / f"box.{extension}")
    on_face = np.isclose(np.abs(read_points(path)), (1, 2, 3))
    assert on_face.any(1).all()
    assert on_face.mean(0) == pytest.approx(np.array([24, 12, 8]) / 44, abs=0.02)
    if extension != "obj":
        path.write_bytes(path.read_bytes()[:-60])
        with pytest.raises(PartlabError, match="cut off"):
            read_points(path)


@pytest.mark.parametrize("extension", ["las", "laz"])
def test_las_keeps_map_coordinates_and_colours(tmp_path, extension):
    las = laspy.create(point_format=2)
    las.header.scales, las.header.offsets = [0.001] * 3, [5e6] * 3
    (las.x, las.y, las.z), (las.red, las.green, las.blue) = (
        (POINTS + 5e6).T,
        COLOURS.T.astype(np.uint16) * 257,
    )
    las.write(path := tmp_path / f"scan.{extension}")
    cloud = read_cloud(path)
    assert np.abs(cloud.points - 5e6 - POINTS).max() < 1e-6 and np.array_equal(cloud.colours, COLOURS)
    path.write_bytes(path.read_bytes()[:-260])
    with pytest.raises(PartlabError, match="cut off"):
        read_cloud(path)


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
@pytest.mark.parametrize("extension", ["ply", "pcd", "xyz", "npy"])
@pytest.mark.parametrize("colours", [None, COLOURS])
def test_what_is_written_reads_back_exactly(tmp_path, extension, colours):
    cloud = Cloud(POINTS / 7 + 1e6, colours, np.arange(40) % 5 - 1)
    write_cloud(path := tmp_path / f"out.{extension}", cloud, np.arange(40) > 30)
    read = read_cloud(path)
    assert all(np.array_equal(getattr(read, name), getattr(cloud, name)) for name in ("points", "colours", "labels"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.ply").write_text("old")
    with pytest.raises(ValueError):
        write_cloud(path, Cloud(POINTS, labels=np.arange(3)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ply", b"", "empty"),
        ("a.fbx", b"x", "unknown format"),
        ("a.e57", b"x", "does not start with"),
        ("a.ply", b"solid cube\n", "does not start with 'ply'"),
        ("a.ply", ply("binary_little_endian", count=10**12), "limit is 100,000,000"),
        ("a.pcd", pcd("binary_compressed", count=10**12), "limit is 100,000,000"),
        ("a.pts", b"999999999999\n1 2 3\n", "limit is 100,000,000"),
        ("a.pts", b"41\n" + rows().encode(), "announces 41"),
        ("a.xyz", rows().encode() + b"1.0 2.", "line 41"),
        ("a.xyz", b"1 2 x3\n" + rows().encode(), "line 1"),
        ("a.csv", b"x,y,z\n" + rows(",", number=with_commas).encode(), "decimal marks"),
        ("a.txt", rows().encode("utf-16"), "UTF-8"),
        ("a.npy", b"\x80\x04K\x01.", "not a plain NumPy array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(PartlabError, match=cause) as error:
        read_points(path)
    assert str(error.value).startswith(str(path)) and "\n" not in str(error.value)


SEEDS = CLOUDS | MESHES | {f"{index}.txt": text.encode() for index, text in enumerate(TEXTS.values())}
EDITS = st.tuples(
    st.integers(0, 400),
    st.integers(0, 8),
    st.binary(max_size=4) | st.sampled_from([b"-1", b"99999999", b"\n", b" list "]),
)


@settings(
    max_examples=500,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(sorted(SEEDS)), st.lists(EDITS, min_size=1, max_size=3))
def test_a_mangled_file_gives_finite_points_or_a_clear_error(tmp_path, name, edits):
    content = SEEDS[name]
    for at, removed, inserted in edits:
        content = content[:at] + inserted + content[at + removed :]
    (path := tmp_path / name).write_bytes(content)
    try:
        points = read_points(path)
    except PartlabError as error:
        assert name in str(error) and "\n" not in str(error) and not isinstance(error.__cause__, MemoryError)
    else:
        assert points.shape[1] == 3 and np.isfinite(points).all()


def test_rows_without_finite_coordinates_are_counted(tmp_path):
    (path := tmp_path / "cloud.xyz").write_text(rows() + "nan 0 0\n1 inf 2\n")
    assert (len(read_cloud(path).points), read_cloud(path).dropped) == (40, 2)
