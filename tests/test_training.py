import json
import os
import shutil

import layouts
import pytest
import torch
import yaml
from conftest import SMOKE, command, fit, fit_arguments, reopen, results

import partlab
from partlab.cli import main


def test_an_upstream_stage_is_trained_once_with_the_same_settings_and_its_own_wandb_run(tmp_path):
    layouts.partnet_h5(data := tmp_path / "data")
    # Fitting must never open the test split.
    (data / "sem_seg_h5/Chair-1/test-00.h5").write_text("unreadable")
    arguments = fit_arguments(
        "pointr_chair", tmp_path, "--data.source", data, "--data.source=builtin", "--seed_everything=3"
    )
    done = command(*arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert main([*arguments, "--trainer.logger=false"]) == 0
    [segment] = tmp_path.glob("segment_chair/version_*")
    about = partlab.load(segment).about
    assert (about["seed"], about["size"], about["data"]["source"]) == (3, "smoke", [str(data), "builtin"])
    for run in (segment, tmp_path / "pointr_chair/version_0"):
        [log] = run.glob("wandb/offline-run-*/*.wandb")
        assert b"seed_everything" in log.read_bytes() and b"object3D" in log.read_bytes()


def test_a_run_started_by_hand_serves_as_upstream(trained):
    upstream = yaml.safe_load((trained("p2m2_chair") / "config.yaml").read_text())["upstream"]
    assert upstream == {
        "pretrain": str(trained("pretrain_chair")),
        "segmenter": str(trained("segment_chair")),
    }


def test_a_stage_never_goes_without_its_upstream(tmp_path, refused, monkeypatch):
    assert "needs upstream.segmenter" in refused(*fit_arguments("ppcc_chair", tmp_path, "--upstream.segmenter=null"))
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "job")
    assert "first run: partlab fit --config" in refused(*fit_arguments("ppcc_chair", tmp_path))


def test_a_flag_before_the_config_takes_effect(tmp_path):
    assert (
        main(
            [
                "fit",
                "--trainer.max_epochs=1",
                *fit_arguments("segment_chair", tmp_path, "--trainer.logger=false")[1:],
            ]
        )
        == 0
    )
    assert partlab.load(tmp_path / "segment_chair/version_0").about["steps"] == 3


@pytest.mark.parametrize("flag", ["--model.lr=0.5", "--size=small", "--data.frame=dataset"])
def test_a_flag_that_a_checkpoint_would_overrule_is_refused_by_name(trained, refused, flag):
    assert flag.partition("=")[0] in refused(*reopen("fit", trained("segment_chair"), flag))


@pytest.mark.parametrize("experiment", ["p2m2_chair", "ppcc_chair"])
def test_scores_do_not_depend_on_the_batch_size_or_on_the_upstream_runs_being_there(trained, tmp_path, experiment):
    run, found = shutil.copytree(trained(experiment), tmp_path / "moved"), []
    for size in (1, 5):
        assert main(reopen("test", run, f"--data.batch_size={size}", "--upstream.segmenter=gone")) == 0
        found.append(results(run)["metrics"])
    assert found[0] == pytest.approx(found[1], rel=1e-3)


def test_scans_with_complete_counterparts_train_and_are_scored_beside_the_input(tmp_path, upstream):
    layouts.scans(tmp_path / "scans")
    run = fit("ppcc_chair", tmp_path, f"--data.scans={{path: {tmp_path / 'scans'}, up: z}}", *upstream("segmenter"))
    assert main(reopen("test", run)) == 0
    scored = results(run)
    assert scored["count"] == 2 and {"cd_l1_half", "input/cd_l1_half", "cut_out_l1"} <= scored["metrics"].keys()
    assert main(reopen("test", run, "--data.scans=null")) == 0
    assert [json.loads(path.read_text()) for path in run.glob("results_*.json")] == [scored]


def test_a_category_of_ones_own_trains_from_a_folder(tmp_path):
    layouts.folder(tmp_path / "data")
    source = f"--data.source={{path: {tmp_path / 'data/Chair'}, up: z}}"
    run = fit(
        "segment_chair",
        tmp_path,
        source,
        "--data.category=throne",
        "--data.parts=[a, b, c, d]",
        "--data.batch_size=16",
    )
    assert partlab.load(run).part_names == ["a", "b", "c", "d"]


def test_a_model_in_the_papers_frame_refuses_a_file_unless_told(tmp_path, upstream, legless):
    run = fit("pointr_chair", tmp_path, "--config=experiments/presets/paper_protocol.yaml", *upstream("segmenter"))
    with pytest.raises(partlab.PartlabError, match="--dataset-frame"):
        partlab.load(run).complete(legless, up="y", front="+z")
    assert partlab.load(run).complete(legless, dataset_frame=True)[0].generated.sum() == 1024


@pytest.mark.parametrize(("experiment", "metric"), [("pointr_chair", "whole_cd_l2"), ("pcn_chair", "part_cd_l2")])
def test_the_best_checkpoint_is_chosen_by_what_the_network_learns(trained, experiment, metric):
    states = torch.load(trained(experiment) / "checkpoints/best.ckpt")["callbacks"].values()
    assert {state["monitor"] for state in states} == {None, f"val/{metric}"}


def test_a_non_finite_loss_stops_the_run_before_it_is_saved(tmp_path, refused):
    assert "not finite" in refused(
        *fit_arguments("segment_chair", tmp_path, "--model.lr=1e30", "--trainer.logger=false")
    )
    assert not list(tmp_path.rglob("*.ckpt")) and not list(tmp_path.rglob("*.safetensors"))


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


def test_a_strangers_checkpoint_runs_no_code_and_imports_nothing(trained, tmp_path, refused, monkeypatch):
    run, marker = shutil.copytree(trained("segment_chair"), tmp_path / "run"), tmp_path / "ran"
    (tmp_path / "planted.py").write_text(f"import os; os.mkdir({str(marker)!r})")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = torch.load(path := run / "checkpoints/best.ckpt")
    named = {
        "_class_path": "planted.Stage",
        "_instantiator": "planted.make",
        "network": {"class_path": "planted.Net"},
    }
    torch.save({**checkpoint, "hyper_parameters": named}, path)
    assert main(reopen("test", run)) == 0
    torch.save({**checkpoint, "extra": Payload(marker)}, path)
    assert "not a partlab checkpoint" in refused(*reopen("test", run))
    path.write_bytes(path.read_bytes()[:1000])
    assert "damaged" in refused(*reopen("test", run))
    assert not marker.exists()


def test_mistakes_on_the_command_line_name_the_remedy(refused):
    assert "--config experiments/" in refused("fit")
    assert "no such file" in refused("fit", "--config", "experiments/p3m3_sofa.yaml")
    assert "--ckpt_path" in refused("test", "--config", "experiments/p2m2_chair.yaml", *SMOKE)
    assert "--data.batch_size must be" in refused("fit", "--config=experiments/p2m2_chair.yaml", "--data.batch_size=0")
    for flag, cause in (("--model.network=nowhere.Net", "No module named 'nowhere'"), ("--model.rl=1", "rl")):
        error = refused("fit", "--config=experiments/pcn_pairs.yaml", flag)
        assert cause in error and error.count("\n") == 1
    assert "unknown verb" in refused("train")
