import os
import shutil
import subprocess
import sys
import time

import layouts
import pytest
import torch
from conftest import command, fit, fit_arguments, reopen, weights
from safetensors.torch import load_file

import partlab
from partlab.cli import main


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, upstream):
    flags = ["--trainer.max_epochs=3", *upstream("segmenter")]
    return fit("ppcc_chair", tmp_path_factory.mktemp("whole"), *flags), flags


@pytest.mark.parametrize(
    ("kind", "step", "says"),
    [
        pytest.param("SIGKILL", 4, "", marks=pytest.mark.exhaustive),
        ("kill_while_saving", 4, ""),
        ("SIGINT", 3, "Stopped at step 4"),
        pytest.param("SIGTERM", 5, "Stopped at step 6", marks=pytest.mark.exhaustive),
        ("full_disk", 4, ".ckpt: cannot be written"),
    ],
)
def test_a_stopped_run_resumes_in_its_folder_to_the_same_weights(tmp_path, uninterrupted, kind, step, says):
    (whole, flags), run = uninterrupted, tmp_path / "ppcc_chair/version_0"
    mishap = f"--trainer.callbacks={{class_path: probes.Mishap, init_args: {{kind: {kind}, step: {step}}}}}"
    done = command(*fit_arguments("ppcc_chair", tmp_path, *flags, "--trainer.logger=false", mishap))
    assert done.returncode != 0 and says in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert not (run / "model.safetensors").exists()
    assert main(reopen("fit", run, "--trainer.callbacks=null", checkpoint="last")) == 0
    assert list(run.parent.glob("version_*")) == [run]
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["best.ckpt", "last.ckpt"]
    torch.testing.assert_close(weights(run), weights(whole), rtol=0, atol=0)
    torch.testing.assert_close(*(load_file(r / "model.safetensors") for r in (whole, run)), rtol=0, atol=0)


@pytest.mark.exhaustive
def test_a_run_killed_while_filling_the_cache_starts_again_cleanly(tmp_path, monkeypatch):
    flags = ["--data.builtin_shapes=300", "--trainer.logger=false"]
    whole = fit("segment_chair", tmp_path / "whole", *flags)
    monkeypatch.setenv("PARTLAB_CACHE", str(cache := tmp_path / "cache"))
    with subprocess.Popen(
        [sys.executable, "-m", "partlab", *fit_arguments("segment_chair", tmp_path, *flags)]
    ) as process:
        while process.poll() is None and not any(path.stat().st_size for path in cache.glob("*.partial/points")):
            time.sleep(0.005)
        process.kill()
    assert list(cache.glob("*.partial"))
    torch.testing.assert_close(weights(fit("segment_chair", tmp_path, *flags)), weights(whole), rtol=0, atol=0)
    assert not list(cache.glob("*.partial"))


def test_a_moved_run_keeps_its_best_checkpoint_and_takes_a_longer_schedule(trained, tmp_path):
    run = shutil.copytree(trained("segment_chair"), tmp_path / "moved")
    checkpoint = torch.load(last := run / "checkpoints/last.ckpt")
    for state in checkpoint["callbacks"].values():
        if state["monitor"]:
            state["best_k_models"] = dict.fromkeys(state["best_k_models"], torch.tensor(2.0))
    torch.save(checkpoint, last)
    best = (run / "checkpoints/best.ckpt").read_bytes()
    assert main(reopen("fit", run, "--trainer.max_epochs=3", checkpoint="last")) == 0
    assert torch.load(last)["global_step"] == 9 and (run / "checkpoints/best.ckpt").read_bytes() == best


def test_changed_and_damaged_files_are_noticed_and_fewer_shapes_than_a_batch_train(tmp_path, refused, caplog):
    layouts.folder(data := tmp_path / "data")
    flags = [f"--data.source={{path: {data}, up: z, front: -y}}", "--data.batch_size=32", "--data.steps_per_epoch=null"]

    def fingerprint(*more):
        return partlab.load(fit("segment_chair", tmp_path, *flags, *more)).about["data"]["fingerprint"]

    first, victim = fingerprint(), data / "Chair/train/0.ply"
    shutil.copyfile(data / "Chair/train/1.ply", victim)
    assert fingerprint() != first
    os.truncate(victim, 300)
    error = refused(*fit_arguments("segment_chair", tmp_path, *flags))
    assert str(victim) in error and "--data.skip_damaged" in error
    assert fingerprint("--data.skip_damaged=true") != first
