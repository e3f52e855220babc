"""Compares the Triton kernels with the plain twins, on a GPU or in Triton's interpreter."""

import torch

from partlab.ops import cuda, plain


def check(device):
    generator = torch.Generator().manual_seed(0)
    queries, points = (torch.rand(3, n, 3, generator=generator).to(device) for n in (37, 150))
    query_lengths, lengths = (
        torch.tensor([37, 20, 5], device=device),
        torch.tensor([150, 3, 0], device=device),
    )
    for k, both in ((1, True), (5, False), (16, False)):
        arguments = (queries, points, k, query_lengths, lengths, both)
        torch.testing.assert_close(cuda.knn(*arguments), plain.knn(*arguments))
    points = (points * 8).floor()
    expected = plain.farthest_points(points, 20, lengths)
    assert torch.equal(cuda.farthest_points(points, 20, lengths), expected), "farthest points in registers"
    cuda.REGISTER_POINTS, usual = 128, cuda.REGISTER_POINTS
    try:
        assert torch.equal(cuda.farthest_points(points, 20, lengths), expected), "farthest points, spilled"
    finally:
        cuda.REGISTER_POINTS = usual


if __name__ == "__main__":
    check("cpu")
    print("agree")
