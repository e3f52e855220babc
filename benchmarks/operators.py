"""The operators beside the fastest CPU peers, after checking that both agree."""

from functools import partial

import fpsample
import numpy as np
import ot
import torch
import trimesh
from figures import Figure, milliseconds
from pykdtree.kdtree import KDTree

from partlab import ops
from partlab.shapes.furniture import generate

SIZES = ((32, 2048), (1, 500), (256, 1000), (3, 7001), (1, 100_000))
EMD_SIZES = ((8, 2048), (1, 500), (1, 5000))
GOAL = 8


def peer_knn(queries, points, k):
    return np.stack([KDTree(p).query(q, k)[0] for q, p in zip(queries.numpy(), points.numpy(), strict=True)])


def peer_chamfer(a, b):
    return np.square(peer_knn(a, b, 1)).mean(1) + np.square(peer_knn(b, a, 1)).mean(1)


def peer_farthest(points, count):
    height = 5 if points.shape[1] < 10_000 else 7
    return np.stack([fpsample.bucket_fps_kdline_sampling(p, count, height, start_idx=0) for p in points.numpy()])


def peer_emd(a, b):
    pairs = zip(a.double(), b.double(), strict=True)
    return np.array([ot.emd2([], [], torch.cdist(*pair).numpy(), numItermax=10**8) for pair in pairs])


def peer_nearest_clouds(queries, pool):
    """All pairs, with each cloud's tree built once."""
    ours, theirs = ([(KDTree(cloud), cloud) for cloud in clouds.numpy()] for clouds in (queries, pool))
    return np.array(
        [
            min(s.query(b, sqr_dists=True)[0].mean() + t.query(a, sqr_dists=True)[0].mean() for t, b in theirs)
            for s, a in ours
        ]
    )


def coverage(points, indices):
    """The peer starts elsewhere, so two samplings are compared by the widest gap that they leave."""
    return ops.nearest_distances(points, ops.gather(points, torch.as_tensor(np.asarray(indices, int)))).amax(1).mean()


def compared(work, ours, peer_name, peer, arguments, value=np.asarray, tolerance=1e-4):
    np.testing.assert_allclose(value(ours(*arguments)), value(peer(*arguments)), rtol=tolerance)
    own, other = (milliseconds(partial(call, *arguments), 31) for call in (ours, peer))
    return Figure(work, own, peer_name, other, GOAL)


def two_samples(meshes, batch, count):
    """Two (batch, count, 3) samples of the same shapes, the second with noise, as a prediction has."""
    if meshes:
        paths = sorted(meshes.iterdir())
        shapes = [trimesh.load(path, force="mesh") for path in paths[:batch]]
        clouds = [trimesh.sample.sample_surface(shapes[n % len(shapes)], 2 * count, seed=n)[0] for n in range(batch)]
    else:
        clouds = [generate("chair", number, 2 * count).points for number in range(batch)]
    points = torch.tensor(np.stack(clouds)).float()[:, torch.randperm(2 * count)]
    points = points - points.mean(1, keepdim=True)
    a, b = (points / points.norm(dim=-1).amax(1)[:, None, None]).chunk(2, 1)
    return a.contiguous(), b + 0.02 * torch.randn_like(b)


def figures(meshes=None):
    torch.manual_seed(0)
    for batch, count in SIZES:
        (a, b), size = two_samples(meshes, batch, count), f"{batch} × {count:,}"
        yield compared(f"Chamfer, {size}", ops.chamfer, "pykdtree", peer_chamfer, (a, b))
        yield compared(f"16 neighbours, {size}", lambda *x: ops.knn(*x)[0], "pykdtree", peer_knn, (a, b, 16))
        chosen = min(count // 4, 2048)
        work = f"{chosen} farthest, {size}"
        yield compared(work, ops.farthest_points, "fpsample", peer_farthest, (a, chosen), partial(coverage, a), 0.1)
    for batch, count in EMD_SIZES:
        clouds = two_samples(meshes, batch, count)
        yield compared(f"EMD, {batch} × {count:,}", ops.emd, "POT", peer_emd, clouds, tolerance=1e-3)
    chairs = torch.tensor(np.stack([generate("chair", number, 2048).points for number in range(330)])).float()
    yield compared(
        "Set MMD, 30 chairs to 300", ops.nearest_clouds, "pykdtree", peer_nearest_clouds, chairs.split([30, 300])
    )
