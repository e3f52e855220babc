import json
import shutil

import pytest
import yaml
from conftest import SMOKE, fit, reopen

import partlab
from partlab.cli import main
from partlab.cli.arguments import SHIPPED, find_config, is_preset

EXPERIMENTS = sorted(path.stem for path in SHIPPED.glob("*.yaml"))
ABLATIONS = sorted(path.stem for path in SHIPPED.glob("ablations/*.yaml"))
DISTINCT = [name for name in EXPERIMENTS if name.endswith("_chair")] + ["ppcc_bin"]


def everything(names, usual):
    return [name if name in usual else pytest.param(name, marks=pytest.mark.exhaustive) for name in names]


def test_every_experiment_parses_with_every_preset(monkeypatch):
    from partlab.cli.train import PartlabCLI

    parsers = []
    monkeypatch.setattr(PartlabCLI, "parse_arguments", lambda _, parser, args: (parsers.append(parser), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        PartlabCLI("fit", list(SMOKE))
    presets = sorted(SHIPPED.glob("presets/*.yaml"))
    assert all(map(is_preset, presets))
    overlays = [(f"{name.split('_')[0]}_chair", [SHIPPED / f"ablations/{name}.yaml"]) for name in ABLATIONS]
    for name, extra in [(name, []) for name in EXPERIMENTS] + overlays:
        config = (
            parsers[0]
            .parse_args(["fit", *(f"--config={path}" for path in (SHIPPED / f"{name}.yaml", *extra, *presets))])
            .fit
        )
        assert name.endswith(config.data.init_args.category)
        assert {upstream for upstream in config.upstream.values() if upstream} <= set(EXPERIMENTS)


def test_every_study_names_files_that_exist():
    studies = [yaml.safe_load(path.read_text()) for path in SHIPPED.glob("tables/*.yaml")]
    files = {file for study in studies for row in study.values() for file in row}
    assert len(studies) == 2 and all(find_config(file.replace("<c>", c)) for file in files for c in ("chair", "lamp"))


@pytest.mark.parametrize("experiment", everything(EXPERIMENTS, DISTINCT))
def test_an_experiment_trains_tests_and_leaves_a_whole_run(trained, tmp_path, experiment):
    # Other test processes read the shared run, so it is never written to.
    run = shutil.copytree(trained(experiment), tmp_path / experiment / "version_0")
    training_rows = (run / "metrics.csv").read_text().count("\n")
    assert main(reopen("test", run)) == 0
    assert {"config.yaml", "metrics.csv", "model.safetensors", "checkpoints"} <= {path.name for path in run.iterdir()}
    assert (run / "checkpoints/last.ckpt").exists() and [path.name for path in run.parent.glob("version_*")] == [
        "version_0"
    ]
    assert (run / "metrics.csv").read_text().count("\n") == training_rows + 1
    results = json.loads((run / "results.json").read_text())
    assert (
        results["count"] >= 4 and results["metrics"] and results["source"] == ["builtin"] and results["split"] == "test"
    )
    assert experiment.endswith(partlab.load(run).category)
    assert (run / "embeddings.png").exists() == experiment.startswith("pretrain")


@pytest.mark.parametrize("ablation", everything(ABLATIONS, ["p2m2_a", "ppcc_neither"]))
def test_an_ablation_trains_another_model(trained, upstream, tmp_path, ablation):
    experiment = f"{ablation.split('_')[0]}_chair"
    roles = ["segmenter"] + ["pretrain"] * (experiment == "p2m2_chair" and ablation != "p2m2_a")
    run = fit(experiment, tmp_path, "--config", f"experiments/ablations/{ablation}.yaml", *upstream(*roles))
    ablated, full = partlab.load(run), partlab.load(trained(experiment))
    # A smoke segmenter is too poor for the filter to change a score.
    assert (ablated.about["validation"], ablated.pipeline.dropped_share) != (
        full.about["validation"],
        full.pipeline.dropped_share,
    )
