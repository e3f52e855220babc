"""What replaying a step as a CUDA graph relies on, as far as a CPU can show it."""

import numpy as np
import pytest
import torch
from conftest import NEEDS, everything, fit, fit_arguments, roles_of, weights
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from partlab.stages import Stage

EXPERIMENTS = [*NEEDS, "pointr", "pcn_scans", "foldingnet", "topnet", "snowflake", "pmpnet", "knn"]
EXPERIMENTS += ["adapointr", "vae", "optde_scans"]


class Stop(Exception):
    pass


@pytest.fixture
def first_step(monkeypatch, tmp_path, upstream):
    """Gives a stage as `fit` leaves it at its first step, and two steps' shapes."""

    def prepare(method):
        found, flags = [], upstream(*roles_of(method))

        def step(stage, batch, index):
            other = stage.on_before_batch_transfer((stage.data.draw(np.random.default_rng(5)), 0), 0)
            found.extend([stage, batch[0], other[0]])
            raise Stop

        monkeypatch.setattr(Stage, "training_step", step)
        with pytest.raises(Stop):
            fit(f"{method}_chair", tmp_path, "--step=captured", *flags)
        return found

    return prepare


class Recorder(TorchDispatchMode):
    """Notes each operation with all that a graph would freeze: shapes, and arguments that are not tensors."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        frozen = [leaf.shape if torch.is_tensor(leaf) else leaf for leaf in pytree.tree_leaves((args, kwargs))]
        self.calls.append((str(operation), frozen))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("method", EXPERIMENTS)
def test_a_step_is_one_graph_with_no_host_sync_whatever_the_shapes_drawn(first_step, monkeypatch, method):
    stage, *steps = first_step(method)
    # Take the paths that a GPU takes.
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    recordings = []
    for drawn in steps:
        with Recorder() as recorder:
            stage.captured.work(drawn)
        recordings.append(recorder.calls)
    assert recordings[0] == recordings[1]
    operations = {name.split(".")[1] for name, _ in recordings[0]}
    assert not operations & {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "_linalg_check_errors"}
    # Fake tensors have no values, so whatever depends on one raises.
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        stage.captured.work(pytree.tree_map_only(torch.Tensor, mode.from_tensor, steps[0]))


@pytest.mark.parametrize("method", everything(EXPERIMENTS, ["p2m2"]))
def test_the_compiler_sees_a_step_without_a_break(first_step, method):
    stage, drawn, _ = first_step(method)
    losses = []
    for run in (Stage.drawn_losses, torch.compile(Stage.drawn_losses, fullgraph=True, dynamic=False, backend="eager")):
        torch.manual_seed(0)
        losses.append(run(stage, drawn))
    torch.compiler.reset()
    torch.testing.assert_close(*losses, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("method", NEEDS)
def test_the_captured_step_trains_the_same_weights(trained, upstream, tmp_path, method):
    run = fit(f"{method}_chair", tmp_path, "--step=captured", *upstream(*NEEDS[method]))
    torch.testing.assert_close(weights(run), weights(trained(f"{method}_chair")), rtol=0, atol=4e-4)


def test_the_captured_step_stops_at_a_non_finite_loss_and_refuses_what_it_cannot_do(tmp_path, refused):
    arguments = fit_arguments("segment_chair", tmp_path, "--step=captured", "--trainer.logger=false")
    assert "not finite" in refused(*arguments, "--model.lr=1e30")
    assert "--step plain" in refused(*arguments, "--trainer.accumulate_grad_batches=2")
