"""A closed surface around points that have no normals, and may be sparse, noisy and seen from one side.

Neighbours are linked, so that the spacing no longer matters. The links are thickened into a solid on a grid, whose
boundary is closed whatever the points are. That boundary is then drawn back onto them.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from skimage.measure import marching_cubes
from trimesh import Trimesh

from partlab.shapes.sampling import choose_rows

MAX_POINTS = 200_000
MAX_PIECES = 5
NEIGHBOURS = 14
SEAM_NEIGHBOURS = 6
# A cloud's reach is the usual distance to the last neighbour. A longer link than this would tie in a stray point.
MAX_REACHES = 2.0
# In diagonals of the object's box. A network leaves a margin of up to 0.028 around the scan, which seams must span.
MIN_CELL = 1 / 200
MAX_CELL = 1 / 90
MAX_LINK = 0.09
MAX_SEAM = 0.04
MAX_BRIDGE = 0.06
# A surface follows a scan if this share of it is so near, in the scan's own diagonals.
FOLLOWED_SHARE = 0.93
NEAR = 0.015
REFINEMENTS = (0.8, 0.65, 0.5)
CELLS_PER_REACH = 5.5
# In cells.
RADIUS = 1.5
CLOSING_RADIUS = 2.5
# Space that is open only through narrower holes counts as enclosed.
HOLE_RADIUS = 4
BLUR = 0.8
SKIN = 0.4
MARGIN = HOLE_RADIUS + 2
# A piece with a smaller share of the occupied cells is dropped.
SPECK_SHARE = 0.004
PULL_NEIGHBOURS = 6
SMOOTHING_STEPS = 6


def _bounded(points: np.ndarray) -> np.ndarray:
    return points[choose_rows(len(points), min(len(points), MAX_POINTS))]


def _one_per_cell(points: np.ndarray, cell: float) -> np.ndarray:
    """The mean of the points in each cell, which also evens out a dense scan's noise."""
    if not len(points):
        return points
    cells = ((points - points.min(0)) / cell).astype(int)
    _, groups, counts = np.unique(
        np.ravel_multi_index(cells.T, cells.max(0) + 1), return_inverse=True, return_counts=True
    )
    return np.stack([np.bincount(groups, axis) for axis in points.T], 1) / counts[:, None]


def _links(points: np.ndarray, others: np.ndarray, longest: float) -> tuple[np.ndarray, float]:
    """(L, 2, 3) segments from points to their neighbours, ``others`` included, and their reach."""
    ends = np.concatenate([points, others])
    if not len(points) or len(ends) <= NEIGHBOURS:
        return np.stack([points, points], 1), 0.0
    lengths, rows = KDTree(ends).query(points, NEIGHBOURS + 1)
    reach = min(float(np.median(lengths[:, -1])), longest)
    starts, columns = np.nonzero(lengths <= min(MAX_REACHES * reach, longest))
    pairs = np.stack([starts, rows[starts, columns]])
    distinct = np.unique(pairs.min(0) * len(ends) + pairs.max(0))
    return ends[np.stack(np.divmod(distinct, len(ends)), 1)], reach


def _seams(points: np.ndarray, others: np.ndarray, longest: float) -> np.ndarray:
    """Segments across the margin between two clouds: from each one's edge to the other's nearest points."""
    if not len(points) or not len(others):
        return np.empty((0, 2, 3))
    seams = []
    for starts, ends in ((points, others), (others, points)):
        lengths, rows = KDTree(ends).query(starts, distance_upper_bound=longest)
        edge = ends[np.unique(rows[np.isfinite(lengths)])]
        lengths, rows = KDTree(starts).query(edge, SEAM_NEIGHBOURS, distance_upper_bound=longest)
        near = np.isfinite(lengths)
        seams.append(np.stack([edge[np.nonzero(near)[0]], starts[rows[near]]], 1))
    return np.concatenate(seams)


def _along(segments: np.ndarray) -> np.ndarray:
    """Points at most one unit apart on (L, 2, 3) segments, with their ends."""
    starts, steps = segments[:, 0], segments[:, 1] - segments[:, 0]
    counts = np.linalg.norm(steps, axis=1).astype(int) + 2
    rows = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) / (counts[rows] - 1)
    return starts[rows] + shares[:, None] * steps[rows]


def _cells(points: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(points.round().astype(int).T)


def _occupied(points: np.ndarray) -> np.ndarray:
    grid = np.zeros(points.max(0).astype(int) + MARGIN + 1, bool)
    grid[_cells(points)] = True
    return grid


def _joined(points: np.ndarray, longest: float, max_pieces: int | None) -> np.ndarray:
    """Without specks, and with a bridge from each piece to a larger one that is near, or where there are too many."""
    grid, _ = ndimage.label(_occupied(points), np.ones((3, 3, 3)))
    labels = grid[_cells(points)]
    sizes = np.bincount(labels)
    order = np.argsort(-sizes)[: max(1, (sizes >= SPECK_SHARE * len(points)).sum())]
    pieces = [points[labels == label] for label in order]
    bridges = []
    for number, piece in enumerate(pieces[1:], 1):
        larger = np.concatenate(pieces[:number])
        lengths, rows = KDTree(larger, balanced_tree=False).query(piece)
        bridges.append((lengths.min(), piece[lengths.argmin()], larger[rows[lengths.argmin()]]))
    bridges.sort(key=lambda bridge: bridge[0])
    needed = len(pieces) - (max_pieces or len(pieces))
    built = [ends for rank, (length, *ends) in enumerate(bridges) if length <= longest or rank < needed]
    return np.concatenate([*pieces, _along(np.reshape(built, (-1, 2, 3)))])


def _filled(solid: np.ndarray) -> np.ndarray:
    """As ``binary_fill_holes``, which needs a pass for each cell of depth."""
    spaces, _ = ndimage.label(~solid)
    return spaces != spaces[0, 0, 0]


def _depth(points: np.ndarray) -> np.ndarray:
    """A grid that is positive inside the solid: near the points, in narrow gaps, and in the space that they enclose."""
    distance = ndimage.distance_transform_edt(~_occupied(points))
    plugged = distance <= HOLE_RADIUS
    enclosed = ndimage.binary_dilation(_filled(plugged) & ~plugged, iterations=HOLE_RADIUS)
    closed = ndimage.distance_transform_edt(_filled(enclosed | (distance <= CLOSING_RADIUS))) - CLOSING_RADIUS - 0.5
    depth = ndimage.gaussian_filter(np.maximum(closed, -distance) + RADIUS, BLUR, output=np.float32)
    # A value of 0 would put several vertices in one place.
    return np.where(_filled(depth > 0), 1, -1) * np.maximum(np.abs(depth), 0.01)


def _drawn_in(mesh: Trimesh, points: np.ndarray) -> np.ndarray:
    """The vertices, smoothed and moved along their normals to just outside the points. A sheet keeps two sides."""
    edges = mesh.edges
    adjacency = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)))
    mean = sparse.diags_array(1 / adjacency.sum(1)) @ adjacency

    def smoothed(values: np.ndarray, steps: int) -> np.ndarray:
        for _ in range(steps):
            values = (values + mean @ values) / 2
        return values

    vertices = smoothed(np.array(mesh.vertices), SMOOTHING_STEPS)
    normals = smoothed(mesh.faces_sparse @ mesh.triangles_cross, SMOOTHING_STEPS)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    nearest = points[KDTree(points).query(vertices, min(PULL_NEIGHBOURS, len(points)), eps=0.3)[1]]
    heights = ((vertices - nearest.reshape(len(vertices), -1, 3).mean(1)) * normals).sum(1)
    pulls = smoothed(np.clip(heights - SKIN, -RADIUS, RADIUS), SMOOTHING_STEPS)
    return smoothed(vertices - pulls[:, None] * normals, 2)


def _largest_pieces(mesh: Trimesh, max_pieces: int | None) -> Trimesh:
    """Blurring can pinch off a crumb."""
    _, labels = sparse.csgraph.connected_components(mesh.edges_sparse)
    sizes = np.bincount(labels)
    order = np.argsort(-sizes)[:max_pieces]
    mesh.update_faces(np.isin(labels[mesh.faces[:, 0]], order[sizes[order] >= SPECK_SHARE * sizes.max()]))
    mesh.remove_unreferenced_vertices()
    return mesh


def _around(segments: np.ndarray, cell: float, max_pieces: int | None) -> Trimesh:
    origin = segments.min((0, 1)) - MARGIN * cell
    points = _joined(_one_per_cell(_along((segments - origin) / cell), 0.8), MAX_BRIDGE / cell, max_pieces)
    shift = np.floor(points.min(0)) - MARGIN
    points -= shift
    # Lewiner's tables, the default, can leave a mesh open where values tie.
    vertices, faces, *_ = marching_cubes(_depth(points), 0, gradient_direction="ascent", method="lorensen")
    mesh = _largest_pieces(Trimesh(vertices, faces, process=False), max_pieces)
    return Trimesh((_drawn_in(mesh, points) + shift) * cell + origin, mesh.faces, process=False)


def _following(scan: np.ndarray, mesh: Trimesh, segments: np.ndarray, cell: float) -> Trimesh:
    """``mesh``, unless it buries much of a sparse scan, and one of shorter links on a finer grid does not."""
    near = NEAR * np.linalg.norm(np.ptp(scan, axis=0))

    def follows(candidate: Trimesh) -> bool:
        return bool((KDTree(candidate.vertices).query(scan)[0] < near).mean() >= FOLLOWED_SHARE)

    finer_cells = [cell * share for share in REFINEMENTS if cell * share >= MIN_CELL]
    if not finer_cells or follows(mesh):
        return mesh
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    finer = (_around(segments[lengths <= MAX_LINK / MAX_CELL * size], size, MAX_PIECES) for size in finer_cells)
    return next(filter(follows, finer), mesh)


def closed_surface(given: np.ndarray, new: np.ndarray, only_new: bool = False) -> Trimesh:
    """A watertight mesh, wound outwards, around a scan's (N, 3) points and the (M, 3) that were added to it.

    Args:
        only_new: Around the added points alone, reaching to the scan, in any number of pieces.
    """
    given, new = _bounded(given), _bounded(new)
    # A stray that was taken for part of the object must not stretch the grid.
    low, high = np.quantile(given if len(given) else new, [0.005, 0.995], axis=0, method="nearest")
    slack = np.linalg.norm(high - low) / 4
    given = given[((given >= low - slack) & (given <= high + slack)).all(1)]
    diagonal = float(np.linalg.norm(np.ptp(np.concatenate([[low, high], new]), axis=0))) or 1.0
    given, new = (_one_per_cell(points, MIN_CELL * diagonal) for points in (given, new))

    # A sparse scan links up by itself, or its gaps would stay open wherever new points crowd round it.
    scan_links, scan_reach = _links(given[:0] if only_new else given, new[:0], MAX_LINK * diagonal)
    new_links, new_reach = _links(new, given, MAX_LINK * diagonal)
    segments = np.concatenate([scan_links, new_links, _seams(new, given, MAX_SEAM * diagonal)]) / diagonal
    cell = float(np.clip(max(scan_reach, new_reach) / diagonal / CELLS_PER_REACH, MIN_CELL, MAX_CELL))
    mesh = _around(segments, cell, None if only_new else MAX_PIECES)
    if not only_new and len(given):
        mesh = _following(given / diagonal, mesh, segments, cell)
    return Trimesh(mesh.vertices * diagonal, mesh.faces, process=False)
