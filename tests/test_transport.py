"""EMD between clouds of two sizes, past where the exact solver takes too much memory."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from partlab import ops


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3, 1000]), st.floats(0, 2))
def test_the_auction_is_within_a_thousandth_of_the_exact_value(seed, size, more, grid, shift):
    generator = torch.Generator().manual_seed(seed)
    a = torch.randint(grid, (1, size, 3), generator=generator).double() / grid
    b = torch.randint(grid, (1, size + more, 3), generator=generator).double() / grid + shift
    exact = ops.emd(a, b)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("partlab.ops.matching.MAX_EXACT_PAIRS", 0)
        assert exact * (1 - 1e-9) <= ops.emd(a, b) == ops.emd(b, a) <= exact * 1.001 + 1e-6


def test_large_clouds_of_two_sizes_have_a_distance_and_a_gradient():
    a = torch.rand(1, 1500, 3, requires_grad=True)
    shift = torch.tensor([0.0, 3.0, 4.0])
    found = ops.emd(a, a.detach().repeat(1, 4, 1) + shift / 100)
    found.backward()
    assert found.item() == pytest.approx(0.05, rel=1e-3)
    assert a.grad.sum(1)[0].tolist() == pytest.approx((-shift / 5).tolist(), abs=0.01)
