"""Several processes: DDP's ranks, and a sweep's parallel trials."""

import os
import shutil
import subprocess
import sys
from functools import reduce
from operator import getitem

import pytest
import torch
import yaml
from conftest import NEEDS, SMOKE, command, everything, fit_arguments, reopen, results, weights
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from partlab.cli import main
from partlab.cli.recipes import SHIPPED

TWO = ("--trainer.accelerator=cpu", "--trainer.devices=2")
# torchrun's own store would listen on every interface. It shares one that is already open on its port.
TORCHRUN = """
import socket, sys
from torch.distributed import TCPStore, run

listener = socket.create_server(("127.0.0.1", 0))
host, port = listener.getsockname()
store = TCPStore(host, port, is_master=True, multi_tenant=True, master_listen_fd=listener.detach())
run.main([f"--master-addr={host}", f"--master-port={port}", *sys.argv[1:]])
"""


def trial(stage):
    """The command that an agent would run for a sweep file, and the values that it drew."""
    sweep = yaml.safe_load((SHIPPED / f"sweeps/{stage.removeprefix('pcn_')}.yaml").read_text())
    values = {
        name: spec["values"][-1] if "values" in spec else spec["min"] * 3 for name, spec in sweep["parameters"].items()
    }
    macros = create_sweep_command_args({"args": {name: {"value": value} for name, value in values.items()}})
    words = [word for entry in sweep["command"] for word in macros.get(entry.strip("${}"), [entry])]
    return words[words.index("partlab") + 1 :], values, sweep["metric"]["name"]


def test_every_stage_has_a_sweep():
    assert {path.stem for path in SHIPPED.glob("sweeps/*.yaml")} == {name.removeprefix("pcn_") for name in NEEDS}


@pytest.mark.parametrize("stage", everything(NEEDS, ["pretrain", "ppcc", "surface"]))
def test_a_swept_trial_trains_on_two_processes(tmp_path, upstream, stage):
    arguments, values, metric = trial(stage)
    probe = f"--trainer.callbacks={{class_path: probes.RankRecord, init_args: {{folder: {tmp_path}}}}}"
    flags = [*SMOKE, *TWO, probe, f"--trainer.default_root_dir={tmp_path}", *upstream(*NEEDS[stage])]
    done = command(*arguments, *flags, env={**os.environ, "WANDB_RUN_ID": "trial1"})
    assert done.returncode == 0, done.stderr
    [run] = tmp_path.glob(f"{stage}_*/version_*")
    assert [path.name for path in tmp_path.rglob("*.wandb")] == ["run-trial1.wandb"]
    assert metric in (run / "metrics.csv").read_text().partition("\n")[0].strip().split(",")
    saved = yaml.safe_load((run / "config.yaml").read_text())
    assert {name: reduce(getitem, name.split("."), saved) for name in values} == values
    one, other = (torch.load(tmp_path / f"rank_{rank}.pt") for rank in range(2))
    torch.testing.assert_close(one["last"], other["last"], rtol=0, atol=0)
    learning = [name for name in one["last"] if name.startswith("discriminators")] or list(one["last"])
    assert any(not torch.equal(one["first"][name], one["last"][name]) for name in learning)
    assert one["lr"] == other["lr"] == values["model.init_args.lr"]
    assert not torch.equal(one["shapes"], other["shapes"]) and not torch.equal(one["noise"], other["noise"])
    assert one.get("candidates") == (8 if stage == "pretrain" else None)


@pytest.mark.parametrize(
    ("experiment", "count"), [pytest.param("ppcc_chair", 5, marks=pytest.mark.exhaustive), ("knn_chair", 17)]
)
def test_two_processes_score_what_one_does(trained, tmp_path, experiment, count):
    run, five = shutil.copytree(trained(experiment), tmp_path / "run"), "--data.builtin_shapes=40"
    done = command(*reopen("test", run, five, *TWO))
    assert done.returncode == 0, done.stderr
    on_two = results(run)
    assert main(reopen("test", run, five)) == 0
    assert on_two["count"] == results(run)["count"] == count
    assert on_two["metrics"] == pytest.approx(results(run)["metrics"], rel=1e-3)


@pytest.mark.exhaustive
def test_the_captured_step_averages_over_processes_as_ddp_does(tmp_path, upstream):
    flags = [*TWO, "--trainer.logger=false", "--model.optimizer=adamw", *upstream("segmenter")]
    for step in ("plain", "captured"):
        done = command(*fit_arguments("ppcc_chair", tmp_path, *flags, f"--step={step}"))
        assert done.returncode == 0, done.stderr
    torch.testing.assert_close(*(weights(tmp_path / f"ppcc_chair/version_{n}") for n in range(2)))


def test_torchrun_trains_one_run_on_two_processes(tmp_path):
    probe = f"--trainer.callbacks={{class_path: probes.RankRecord, init_args: {{folder: {tmp_path}}}}}"
    fit = fit_arguments("segment_chair", tmp_path, *TWO, probe, "--trainer.logger=false")
    launch = [sys.executable, "-c", TORCHRUN, "--nproc-per-node=2", "-m", "partlab", *fit]
    done = subprocess.run(launch, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert [run.name for run in tmp_path.glob("segment_chair/version_*")] == ["version_0"]
    assert (tmp_path / "segment_chair/version_0/model.safetensors").exists()
    one, other = (torch.load(tmp_path / f"rank_{rank}.pt") for rank in range(2))
    torch.testing.assert_close(one["last"], other["last"], rtol=0, atol=0)
    assert not torch.equal(one["shapes"], other["shapes"])


@pytest.mark.exhaustive
def test_parallel_trials_share_one_cache_and_one_upstream_run(tmp_path):
    arguments = [sys.executable, "-m", "partlab", *trial("ppcc")[0], *SMOKE, f"--trainer.default_root_dir={tmp_path}"]
    environment = {**os.environ, "PARTLAB_CACHE": str(tmp_path / "cache"), "WANDB_SWEEP_ID": "sweep"}
    trials = [subprocess.Popen(arguments, env={**environment, "WANDB_RUN_ID": f"trial{n}"}) for n in range(2)]
    assert [process.wait(400) for process in trials] == [0, 0]
    logs = {path.name: path.relative_to(tmp_path).parts[:2] for path in tmp_path.rglob("*.wandb")}
    assert {logs.pop(f"run-trial{n}.wandb") for n in range(2)} == {("ppcc_chair", f"version_{n}") for n in range(2)}
    assert list(logs.values()) == [("segment_chair", "version_0")]
    torch.testing.assert_close(*(weights(tmp_path / f"ppcc_chair/version_{n}") for n in range(2)), rtol=0, atol=0)
