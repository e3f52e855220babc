"""What `fit` says of the machine, and what it does where that lacks something."""

import os
import subprocess
import sys

import pytest
import torch
from conftest import fit

from partlab.ops import plain, searches
from partlab.stages import progress


def test_it_names_its_device_and_precision_and_forecasts_its_end(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "TIMED_SECONDS", 0)
    fit("segment_chair", tmp_path, "--trainer.accelerator=cpu")
    said = "".join(capsys.readouterr())
    assert "smoke size on the CPU, at precision 32-true" in said and said.count("to go") == 1
    assert "presets" not in said


def test_pre_training_ends_well_with_one_validation_case(tmp_path):
    assert (fit("pretrain_chair", tmp_path, "--data.val_cases=1") / "model.safetensors").exists()


def test_paper_size_on_a_cpu_names_the_presets(tmp_path, capsys):
    tiny = "--model.network.dims={input_points: 64, neighbours: 4}"
    fit("segment_chair", tmp_path, "--trainer.accelerator=cpu", "--size=paper", tiny, "--trainer.max_epochs=1")
    assert "presets/small.yaml" in "".join(capsys.readouterr())


@pytest.mark.skipif(torch.cuda.is_available() or os.name == "nt", reason="needs a shell, and no usable GPU")
def test_a_gpu_that_torch_cannot_use_is_named_and_mps_is_not_taken(tmp_path, capsys, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a card'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("lightning.pytorch.accelerators.MPSAccelerator.is_available", lambda: True)
    fit("segment_chair", tmp_path)
    said = "".join(capsys.readouterr())
    assert "torch cannot use it" in said and "on the CPU" in said


def test_without_a_working_triton_the_gpu_takes_plain_torch_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.warns(RuntimeWarning, match="C compiler"):
        assert searches.cuda_backend.__wrapped__() == "plain"


@pytest.mark.skipif(sys.platform != "linux", reason="only torch for Linux has GNU OpenMP")
@pytest.mark.parametrize(("given", "spins"), [({}, 10000), ({"OMP_WAIT_POLICY": "passive"}, 0)])
def test_waiting_threads_soon_give_way_unless_the_user_chose(given, spins):
    variables = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    variables |= {"OMP_DISPLAY_ENV": "verbose", **given}
    done = subprocess.run(
        [sys.executable, "-c", "import partlab, torch"], env=variables, capture_output=True, text=True
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in done.stderr


def test_plain_search_gives_the_same_in_tiles_of_any_size(monkeypatch):
    a, b = torch.rand(2, 3, 50, 3)
    lengths = torch.tensor([50, 20, 1])
    whole = plain.knn(a, b, 3, lengths, lengths, both=True)
    monkeypatch.setattr(plain, "PAIRS_PER_TILE", 100)
    torch.testing.assert_close(plain.knn(a, b, 3, lengths, lengths, both=True), whole)
