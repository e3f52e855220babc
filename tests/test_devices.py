"""Every stage on a pretend CUDA device, which refuses tensors that are in the wrong place."""

import numpy as np
import pytest
import torch
from conftest import NEEDS, everything, fit, reopen, results, roles_of
from pretend_cuda import PlacementError, pretend

import partlab
from partlab.cli import main
from partlab.nets import segmenter

BASELINES = (
    *("foldingnet", "topnet", "snowflake", "pmpnet", "knn", "pointr", "adapointr", "pfnet", "pcl2pcl", "mpc"),
    *("usspa_scans", "shapeinversion_scans", "optde_scans"),
)
SHORT = ("--data.steps_per_epoch=2", "--trainer.max_epochs=1")

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the other tests use the real one")


@pytest.mark.parametrize("method", everything([*NEEDS, *BASELINES], NEEDS))
def test_it_fits_tests_and_completes(method, tmp_path, upstream, monkeypatch, capsys, legless):
    flags = upstream(*roles_of(method))
    np.save(scan := tmp_path / "scan.npy", legless)
    with pretend(monkeypatch) as gpu:
        run = fit(f"{method}_chair", tmp_path, *SHORT, *flags)
        assert "on a pretend GPU" in capsys.readouterr().err
        commands = [reopen("test", run)]
        if method != "pretrain":
            verb = "segment" if method == "segment" else "complete"
            commands.append([verb, str(run), str(scan), f"-o={tmp_path / 'out.ply'}", "--up=y", "--device=cuda"])
        for arguments in commands:
            gpu.calls = 0
            assert main(arguments) == 0
            assert gpu.calls
    assert results(run)["count"]


def test_the_shipped_model_completes(monkeypatch, legless):
    with pretend(monkeypatch) as gpu:
        model = partlab.load("furniture", "cuda")
        [unasked] = model.complete(partlab.read_points("examples/scan.ply"))
        _, asked = model.complete(legless, "thin legs", up="y", samples=2, floor=legless[:, 1].min() - 0.5)
    assert gpu.calls and unasked.category == "chair" and unasked.generated.any()
    assert asked.points[:, 1].min() == pytest.approx(legless[:, 1].min() - 0.5, abs=0.05)


def test_a_tensor_that_is_left_on_the_cpu_is_caught(tmp_path, upstream, monkeypatch):
    flags = upstream("segmenter")
    usual = segmenter.bin_angles
    monkeypatch.setattr(segmenter, "bin_angles", lambda _: usual("cpu"))
    fit("ppcc_chair", tmp_path, *SHORT, *flags)
    with pretend(monkeypatch), pytest.raises(PlacementError):
        fit("ppcc_chair", tmp_path, *SHORT, *flags)
