"""Runs that do not destroy or misreport one another."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import layouts
import pytest
import torch
from conftest import SMOKE, command, everything, fit, fit_arguments, reopen, results

import partlab
from partlab.cli import main
from partlab.runs import folders
from partlab.runs.checkpoint_file import checkpoint_record


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def on_a_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("folder_run")
    layouts.folder(root / "data")
    return fit("segment_chair", root, f"--data.source={{path: {root / 'data'}, up: z, front: -y}}"), root / "data"


def source_flag(folder):
    return f"--data.source={{path: {folder}, up: z, front: -y}}"


@pytest.mark.parametrize("epochs", [2, 3], ids=["no steps left", "steps left"])
def test_resuming_as_another_run_is_refused_and_changes_nothing(on_a_folder, tmp_path, refused, epochs):
    run = shutil.copytree(on_a_folder[0], tmp_path / "run")
    other = shutil.copytree(on_a_folder[1], tmp_path / "other")
    (other / "Chair/train/0.ply").unlink()
    before = contents(run)
    flags = [
        "--data.source=builtin",
        "--name=other",
        "--seed_everything=1",
        "--model.pose_weight=1",
        source_flag(other),
    ]
    for flag in flags:
        error = refused(*reopen("fit", run, flag, f"--trainer.max_epochs={epochs}", checkpoint="last"))
        assert flag.partition("=")[0] in error and "--init_from" in error
    assert contents(run) == before


def test_a_run_resumes_on_its_moved_data_and_with_no_steps_left_stays_as_it_is(on_a_folder, tmp_path):
    run = shutil.copytree(on_a_folder[0], tmp_path / "run")
    before = contents(run)
    moved = source_flag(shutil.copytree(on_a_folder[1], tmp_path / "moved"))
    assert main(reopen("fit", run, moved, "--data.batch_size=2", checkpoint="last")) == 0
    assert contents(run) == before
    assert main(reopen("fit", run, moved, "--trainer.max_epochs=3", checkpoint="last")) == 0
    # Its schedule was not that of a new run with these settings.
    assert partlab.load(run).about["key"] is None


def test_scores_of_earlier_weights_are_not_shown_as_the_runs(trained, tmp_path, refused, capsys):
    run = shutil.copytree(trained("pcn_pairs_chair"), tmp_path / "run")
    assert main(reopen("test", run)) == 0 == main(["info", str(run)])
    assert "tested on" in capsys.readouterr().out
    earlier = results(run)
    assert main(reopen("fit", run, "--trainer.max_epochs=8", checkpoint="last")) == 0
    assert "trained further" in refused("report", run, "-o", tmp_path / "report")
    assert main(["info", str(run)]) == 0 and "tested on" not in capsys.readouterr().out
    assert main(reopen("test", run)) == 0 == main(["report", str(run), "-o", str(tmp_path / "report")])
    assert [json.loads(path.read_text()) for path in run.glob("results_*.json")] == [earlier] != [results(run)]


def test_tables_tests_again_when_the_results_are_of_other_weights(tmp_path):
    tables = ["tables", "experiments/tables/pairs.yaml", "--methods=pcn_pairs", "-o", str(tmp_path / "report"), *SMOKE]
    tables += [f"--trainer.default_root_dir={tmp_path}", "--trainer.logger=false"]
    run = fit("pcn_pairs_chair", tmp_path)
    assert main(reopen("test", run)) == 0
    true = results(run)
    (run / "results.json").write_text(json.dumps({**true, "weights": "earlier"}))
    assert main(tables) == 0
    assert results(run)["weights"] == true["weights"] and list(run.parent.glob("version_*")) == [run]


def test_a_test_shape_that_was_trained_on_is_noticed_under_another_name_and_format(tmp_path, refused):
    layouts.folder(data := tmp_path / "data")
    run = fit("segment_chair", tmp_path, source_flag(data))
    cloud = partlab.read_cloud(data / "Chair/train/3.ply")
    partlab.files.write_cloud(data / "Chair/test/moved.xyz", cloud[::-1])
    (data / "Chair/train/3.ply").unlink()
    assert "trained on: moved." in refused(*reopen("test", run))
    assert main(reopen("test", run, "--data.allow_overlap=true")) == 0 and results(run)["trained_cases"] == 1
    assert main(["report", str(run), "-o", str(tmp_path / "report")]) == 0
    assert "trained on the shapes of these very cases" in (tmp_path / "report/tables.md").read_text()


def test_overlap_is_noticed_between_sources_and_in_upstream_runs(trained, tmp_path, refused):
    layouts.partnet_v0(first := tmp_path / "first")
    # The same models with other points, in other splits.
    layouts.partnet_h5(second := tmp_path / "second")
    layouts.write(
        second / "sem_seg_h5/Chair-1/test-00.json", [{"anno_id": n, "model_id": f"m{n}"} for n in ("0", "10")]
    )
    run = fit("segment_chair", tmp_path, f"--data.source={first}", f"--data.source={second}")
    assert "1 of the 4 cases" in refused(*reopen("test", run))
    built_on_it = fit("pcn_chair", tmp_path, f"--data.source={second}", f"--upstream.segmenter={run}")
    assert "trained on: 0-" in refused(*reopen("test", built_on_it))


def test_the_segmenter_has_not_seen_the_shapes_that_stand_in_for_scans(tmp_path):
    from partlab.data import ScanData
    from partlab.inference import model_file
    from partlab.shapes.signatures import recognised

    fit("pcn_scans_chair", tmp_path)
    seen = model_file.read(tmp_path / "segment_chair/version_0").trained_shapes
    data = ScanData(builtin_shapes=24)
    assert recognised(data.training_shapes.signatures(), seen).all()
    assert len(data.scans("train")) and not recognised(data.scans("train").signatures(), seen).any()


def test_tables_resumes_an_interrupted_run_that_nobody_is_training_and_shows_its_costs(tmp_path, refused):
    flags = [f"--trainer.default_root_dir={tmp_path}", "--trainer.logger=false"]
    mishap = "--trainer.callbacks={class_path: probes.Mishap, init_args: {kind: SIGINT, step: 3}}"
    run = tmp_path / "pcn_pairs_chair/version_0"
    assert main(fit_arguments("pcn_pairs_chair", tmp_path, *flags, mishap)) == 130
    stopped = checkpoint_record(torch.load(run / "checkpoints/last.ckpt"))
    with folders.training(run):
        assert "by another process" in refused(*reopen("fit", run, checkpoint="last"))
    tables = ["tables", "experiments/tables/pairs.yaml", "--methods=pcn_pairs", "-o", str(tmp_path / "report"), *SMOKE]
    # A new run would meet the mishap again.
    assert main([*tables, *flags, mishap]) == 0
    model = partlab.load(run)
    assert list(run.parent.glob("version_*")) == [run] and model.about["key"] == stopped["run"]["identity"]["key"]
    costs = results(run)["costs"]
    assert costs["parameters"] == sum(parameter.numel() for parameter in model.pipeline.network.parameters())
    assert 60 * costs["training_minutes"] > stopped["training_seconds"] > 0 and costs["milliseconds"] > 0
    assert "| Weights, millions | Training, min | ms a shape |" in (tmp_path / "report/tables.md").read_text()


def test_training_time_includes_the_upstream_runs(trained):
    mpc, *upstream = (partlab.load(trained(f"{name}_chair")).about for name in ("mpc", "autoencoder", "vae"))
    assert mpc["training_seconds"] > sum(about["training_seconds"] for about in upstream)


STOPS = ["Ctrl-C", "SIGTERM to the first process", "SIGTERM to all"]


@pytest.mark.parametrize("stop", everything(STOPS, STOPS[:1]))
def test_a_stopped_run_on_two_processes_saves(tmp_path, stop):
    flags = [
        "--trainer.accelerator=cpu",
        "--trainer.devices=2",
        "--trainer.logger=false",
        "--data.steps_per_epoch=9999",
    ]
    arguments = [sys.executable, "-m", "partlab", *fit_arguments("pcn_pairs_chair", tmp_path, *flags)]
    run = tmp_path / "pcn_pairs_chair/version_0"
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while process.poll() is None and not (run / "metrics.csv").exists():
                time.sleep(0.05)
            send = os.kill if "first" in stop else os.killpg
            send(process.pid, signal.SIGINT if stop == "Ctrl-C" else signal.SIGTERM)
            error = process.communicate(timeout=120)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    step = torch.load(run / "checkpoints/last.ckpt")["global_step"]
    assert process.returncode == 130 and f"Stopped at step {step}." in error and "Traceback" not in error, error


def test_a_checkpoint_that_slurm_left_behind_is_not_loaded(trained, tmp_path, monkeypatch):
    shutil.copy(trained("segment_chair") / "checkpoints/last.ckpt", tmp_path / "hpc_ckpt_1.ckpt")
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_JOB_NAME", "job")
    for name in ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"):
        monkeypatch.setenv(name, "0")
    assert partlab.load(fit("segment_table", tmp_path)).category == "table"


def exit_codes(run):
    """What W&B's offline logs say of how each part of a run ended, by the run's id."""
    from wandb.proto.wandb_internal_pb2 import Record

    found = []
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        for record in wandb_records(path.read_bytes()):
            if (parsed := Record.FromString(record)).HasField("exit"):
                found.append((path.stem, parsed.exit.exit_code))
    return found


def wandb_records(log):
    """LevelDB's log format, after a header of 7 bytes: blocks of 32 KiB, in which a record may be split."""
    position, record = 7, b""
    while position + 7 <= len(log):
        if (left := -position % 2**15) and left < 7:
            position += left
        length, kind = int.from_bytes(log[position + 4 : position + 6], "little"), log[position + 6]
        record += log[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield record
            record = b""


@pytest.mark.exhaustive
def test_wandb_shows_a_failed_run_as_failed_and_a_resumed_one_as_one_run(tmp_path):
    assert command(*fit_arguments("pcn_pairs_chair", tmp_path, "--model.lr=1e30")).returncode == 1
    [(_, failed)] = exit_codes(tmp_path / "pcn_pairs_chair/version_0")
    assert failed == 1
    assert main(fit_arguments("pcn_pairs_chair", tmp_path)) == 0
    run = tmp_path / "pcn_pairs_chair/version_1"
    assert command(*reopen("fit", run, "--trainer.max_epochs=3", checkpoint="last")).returncode == 0
    first, second = exit_codes(run)
    assert first == second and first[1] == 0


def test_without_validation_the_model_follows_further_training(tmp_path):
    run = fit("pcn_pairs_chair", tmp_path, "--trainer.check_val_every_n_epoch=9")
    assert main(reopen("fit", run, "--trainer.max_epochs=3", checkpoint="last")) == 0
    assert partlab.load(run).about["steps"] == 9
