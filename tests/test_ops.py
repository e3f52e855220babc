import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from partlab import PartlabError, ops
from partlab.ops import plain
from partlab.shapes.sampling import pick

seeded = settings(max_examples=60, deadline=None, derandomize=True)


@st.composite
def clouds(draw):
    """Two padded batches. On a coarse grid, points repeat and distances tie."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**31)))
    grid, batches = draw(st.sampled_from([2, 16, 4096])), []
    for size in (draw(st.integers(1, 300)), draw(st.integers(1, 300))):
        lengths = torch.tensor([size, draw(st.integers(0, size)), draw(st.integers(1, size))])
        points = torch.randint(grid, (3, size, 3), generator=generator) / grid
        batches += [points.masked_fill(~ops.length_mask(lengths, size)[..., None], torch.nan), lengths]
    return batches


@seeded
@given(clouds(), st.integers(1, 40), st.booleans())
def test_knn_matches_sorting_all_distances(batches, k, with_gradient):
    queries, query_lengths, points, point_lengths = batches
    k = min(k, points.shape[1])
    distances, indices = ops.knn(queries.clone().requires_grad_(with_gradient), points, k, query_lengths, point_lengths)
    for b, (q, n) in enumerate(zip(query_lengths, point_lengths, strict=True)):
        expected = torch.zeros_like(distances[b])
        expected[:q, :n] = (queries[b, :q, None] - points[b, :n]).norm(dim=-1).sort().values[:, :k]
        torch.testing.assert_close(distances[b], expected)
        assert (indices[b, :q, :n].sort().values.diff() > 0).all()
        assert not indices[b, q:].any() and not indices[b, :, n:].any()


@seeded
@given(clouds(), st.integers(1, 80))
def test_farthest_points_match_the_plain_twin(batches, count):
    points, lengths = batches[:2]
    points = (points * 256).floor() / 256
    assert torch.equal(ops.farthest_points(points, count, lengths), plain.farthest_points(points, count, lengths))


def test_plain_twin_agrees_on_distinct_distances():
    queries, points = torch.rand(2, 2, 700, 3, generator=torch.Generator().manual_seed(0))
    lengths = torch.tensor([700, 5])
    arguments = (queries, points, 9, lengths, lengths)
    torch.testing.assert_close(ops.knn(*arguments, squared=True), plain.knn(*arguments, both=False))


@pytest.mark.parametrize("squared", [True, False])
def test_chamfer_and_its_gradient_match_brute_force(squared):
    a, b = (torch.rand(2, n, 3, generator=torch.Generator().manual_seed(n)).requires_grad_() for n in (150, 70))
    distances = (a[:, :, None] - b[:, None]).norm(dim=-1) ** (1 + squared)
    expected, found = distances.amin(1).mean(1) + distances.amin(2).mean(1), ops.chamfer(a, b, squared)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), (a, b)), torch.autograd.grad(expected.sum(), (a, b)))


def test_identical_and_empty_clouds_have_zero_distance_and_finite_gradients():
    a = torch.rand(2, 40, 3, requires_grad=True)
    with torch.autocast("cpu"):
        distance = ops.chamfer(a, a.detach(), False, b_lengths=torch.tensor([40, 0]))
    distance.sum().backward()
    assert distance.dtype == torch.float32 and not distance.any() and a.grad.isfinite().all()


def test_map_coordinates_keep_their_precision():
    a, b = torch.rand(2, 1, 200, 3, dtype=torch.float64)
    torch.testing.assert_close(ops.chamfer(a + 5e6, b + 5e6), ops.chamfer(a, b))


def test_non_finite_points_give_a_non_finite_distance():
    a = torch.rand(1, 200, 3)
    a[0, ::3], a[0, 1] = torch.nan, torch.inf
    assert ops.chamfer(a, a).isnan().all() and ops.farthest_points(a, 20).max() < 200


@seeded
@given(st.integers(0, 2**31), st.integers(1, 1500), st.integers(1, 1500))
def test_both_ways_at_once_match_the_plain_twin(seed, n, m):
    generator = torch.Generator().manual_seed(seed)
    a, b = (torch.rand(2, size, 3, generator=generator) for size in (n, m))
    lengths = torch.tensor([n, seed % n]), torch.tensor([seed % m + 1, m])
    found = torch.cat(ops.two_way_distances(a, b, *lengths, squared=True), 1)
    torch.testing.assert_close(found, plain.knn(a, b, 1, *lengths, both=True)[0][..., 0])


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("kind", ["ties", "flat", "nested", "identical", "non-finite"])
def test_neighbours_in_a_large_cloud_match_the_plain_twin(kind, k):
    generator = torch.Generator().manual_seed(0)
    points, lengths = torch.randint(24, (3, 9000, 3), generator=generator) / 32, torch.tensor([9000, 4097, 4096])
    queries, query_lengths = torch.rand(3, 300, 3, generator=generator), torch.tensor([300, 257, 17])
    points[..., 1] *= kind != "flat"
    points *= kind != "identical"
    if kind == "nested":
        points[:, :18] *= 10.0 ** torch.arange(18)[:, None]
    finite = points.clone()
    if kind == "non-finite":
        points[:, :500:2], points[:, 1:500:2, 0], finite[:, :500] = torch.nan, torch.inf, 100
    squares, indices = ops.knn(queries, points, k, query_lengths, lengths, squared=True)
    torch.testing.assert_close(squares, plain.knn(queries, finite, k, query_lengths, lengths, both=False)[0])
    real = ops.length_mask(query_lengths, 300)
    torch.testing.assert_close(
        squares[real], (ops.gather(points, indices) - queries[:, :, None]).square().sum(-1)[real]
    )


@pytest.mark.parametrize("kind", ["ties", "flat", "stray", "identical"])
def test_farthest_points_of_a_large_cloud_match_the_plain_twin(kind):
    points, lengths = torch.randint(24, (2, 9000, 3)) / 32, torch.tensor([9000, 6500])
    points[..., 1] *= kind != "flat"
    points[:, 77] += 500 * (kind == "stray")
    points *= kind != "identical"
    assert torch.equal(ops.farthest_points(points, 150, lengths), plain.farthest_points(points, 150, lengths))


@seeded
@given(st.integers(0, 2**31), st.integers(1, 700), st.integers(1, 700))
def test_picking_from_a_mask_matches_the_plain_twin(seed, size, count):
    mask = torch.rand(4, size, generator=torch.Generator().manual_seed(seed)) < torch.tensor([[0], [0.02], [0.5], [1]])
    assert torch.equal(pick(mask, count), plain.pick(mask, count))


@seeded
@given(st.integers(0, 2**31), st.integers(1, 200), st.sampled_from([2, 8, 4096]), st.sampled_from([0, 1e-3, 0.1, 50]))
def test_emd_is_within_a_thousandth_of_the_exact_value(seed, size, grid, shift):
    generator = torch.Generator().manual_seed(seed)
    a, b = torch.randint(grid, (2, 1, size, 3), generator=generator) / grid
    b = a.flip(1) + shift * b if seed % 2 else b + shift
    costs = cdist(a[0], b[0])
    exact = costs[linear_sum_assignment(costs)].mean()
    assert exact * (1 - 1e-5) <= ops.emd(a, b) <= exact * 1.001 + 1e-6


def test_emd_of_unequal_clouds_shares_the_weight_and_has_a_gradient():
    a, b = torch.rand(1, 30, 3, requires_grad=True), torch.rand(1, 20, 3)
    costs = cdist(a[0].detach().repeat(2, 1), b[0].repeat(3, 1))
    (found := ops.emd(a, b)).backward()
    assert found.item() == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-5)
    assert ops.emd(a.detach() - 0.1 * a.grad, b) < found


@settings(seeded, max_examples=10)
@given(st.integers(0, 2**31), st.integers(1, 12), st.integers(1, 40))
def test_nearest_clouds_match_comparing_all_pairs(seed, few, many):
    generator = torch.Generator().manual_seed(seed)
    queries, pool = (
        torch.rand(count, size, 3, generator=generator) * torch.rand(count, 1, 3, generator=generator)
        for count, size in ((few, 50), (many, 70))
    )
    everything = ops.chamfer(queries.repeat_interleave(many, 0), pool.repeat(few, 1, 1)).view(few, many)
    torch.testing.assert_close(ops.nearest_clouds(queries, pool), everything.amin(1))
    torch.testing.assert_close(ops.nearest_clouds(pool, queries), everything.amin(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("queries", [1, 30])
def test_neighbour_max_matches_gathering(dtype, queries):
    # Distinct in bf16 too, and of both signs.
    features = (torch.rand(3, 50, 20).argsort(1) - 40).to(dtype).requires_grad_()
    indices = torch.rand(3, queries, 50).argsort()[..., :6]
    found, expected = ops.neighbour_max(features, indices), ops.gather(features, indices).amax(2)
    weights = torch.randint_like(found, -8, 8)
    assert torch.equal(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out, features, weights) for out in (found, expected)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize(("size", "k"), [(1, 1), (7, 7), (33, 5), (500, 40)])
def test_feature_neighbours_are_the_nearest(dtype, size, k):
    # Small whole numbers are exact in bf16, and tie often.
    features = torch.randint(-2, 3, (2, size, 6), generator=torch.Generator().manual_seed(size))
    distances = (features[:, :, None] - features[:, None]).square().sum(-1)
    found = ops.feature_neighbours(features.to(dtype), k)
    assert torch.equal(distances.gather(2, found).sort().values, distances.topk(k, largest=False).values)
    assert (found.sort().values.diff() > 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: ops.knn(p, p, 11), "k must be"),
        (lambda p: ops.knn(p[0], p, 1), "shape"),
        (lambda p: ops.emd(p, p / 0), "finite"),
        (lambda p: ops.emd(p.repeat(1, 20000, 1), p), "resample"),
        (lambda p: ops.chamfer(p, p[:1]), "batch size"),
        (lambda p: ops.farthest_points(p, 2, torch.ones(3)), "lengths"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(PartlabError, match=message):
        call(torch.rand(2, 10, 3))
