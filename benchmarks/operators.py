"""Time the operators beside the fastest CPU peers, after checking that both agree."""

import argparse
from statistics import median
from time import perf_counter

import fpsample
import numpy as np
import torch
from pykdtree.kdtree import KDTree

from partlab import ops

SIZES = ((32, 2048), (1, 500), (256, 1000), (1, 100_000))


def cube_surface(batch, count):
    points = torch.rand(batch, count, 3)
    return points.scatter(2, torch.randint(3, (batch, count, 1)), torch.randint(2, (batch, count, 1)).float())


def milliseconds(work, repeats=9):
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(perf_counter() - start)
    return 1e3 * median(times)


def peer_knn(queries, points, k):
    return np.stack([KDTree(p).query(q, k)[0] for q, p in zip(queries.numpy(), points.numpy(), strict=True)])


def peer_chamfer(a, b):
    return np.square(peer_knn(a, b, 1)).mean(1) + np.square(peer_knn(b, a, 1)).mean(1)


def peer_farthest(points, count):
    height = 5 if points.shape[1] < 10_000 else 7
    return np.stack([fpsample.bucket_fps_kdline_sampling(p, count, height, start_idx=0) for p in points.numpy()])


def coverage(points, indices):
    """The peer starts elsewhere, so two samplings are compared by the widest gap that they leave."""
    return ops.nearest_distances(points, ops.gather(points, torch.as_tensor(indices).long().cpu())).amax(1).mean()


def compare(batch, count, device):
    a, b = cube_surface(batch, count), cube_surface(batch, count)
    x, y, chosen = a.to(device), b.to(device), min(count // 4, 2048)
    rows = {
        "Chamfer": (lambda: ops.chamfer(x, y), "pykdtree", lambda: peer_chamfer(a, b)),
        "16 neighbours": (lambda: ops.knn(x, y, 16)[0], "pykdtree", lambda: peer_knn(a, b, 16)),
        f"{chosen} farthest": (lambda: ops.farthest_points(x, chosen), "fpsample", lambda: peer_farthest(a, chosen)),
    }
    for name, (ours, peer_name, peer) in rows.items():
        if peer_name == "fpsample":
            np.testing.assert_allclose(coverage(a, ours()), coverage(a, peer().astype(int)), rtol=0.1)
        else:
            np.testing.assert_allclose(ours().cpu(), peer(), rtol=1e-4)
        own, other = milliseconds(ours), milliseconds(peer)
        print(f"| {name} | {batch} × {count:,} | {own:.2f} | {peer_name} {other:.2f} | {other / own:.1f}× |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="where partlab runs; the peers always run on the CPU")
    device = parser.parse_args().device
    torch.manual_seed(0)
    print("| Work | Clouds | partlab, ms | Peer, ms | Ratio |\n|---|---|---|---|---|")
    for size in SIZES:
        compare(*size, device)
