import json
import shutil

import pytest
import yaml
from conftest import SMOKE, everything, fit, reopen

import partlab
from partlab.cli import main
from partlab.cli.recipes import SHIPPED, find_config
from partlab.nets import TextEncoder
from partlab.shapes.categories import CATEGORIES
from partlab.shapes.prompts import phrase

RECIPES = sorted(path.stem for path in SHIPPED.glob("*.yaml") if find_config(str(path)).is_recipe)
ABLATIONS = sorted(path.stem for path in SHIPPED.glob("ablations/*.yaml"))
LABELLED = ("chair", "table", "lamp", "bed")
UNLABELLED = ("bin", "tv", "cabinet", "bookshelf", "sofa", "tub")
EXPERIMENTS = [f"{recipe}_{category}" for recipe in RECIPES for category in LABELLED]
EXPERIMENTS += [f"{recipe}_{category}" for recipe in ("segment", "ppcc", "surface") for category in UNLABELLED]
EXPERIMENTS += ["surface_furniture"]
# Each network, each stage, and each kind of category once.
DISTINCT = [f"{recipe}_chair" for recipe in RECIPES if not recipe.endswith(("_scans", "_pairs"))]
DISTINCT += ["pcn_scans_chair", "pointr_pairs_chair", "ppcc_bin"]
DISTINCT += ["usspa_scans_chair", "shapeinversion_scans_chair", "optde_scans_chair"]


def printed_config(capsys, experiment, *flags):
    capsys.readouterr()
    with pytest.raises(SystemExit, match="0"):
        main(["fit", f"--config=experiments/{experiment}.yaml", *flags, "--print_config"])
    return yaml.safe_load(capsys.readouterr().out)


@pytest.mark.parametrize("recipe", everything(RECIPES, ["pointr_scans", "topnet_pairs", "pretrain"]))
def test_a_recipe_takes_any_category_and_every_preset(capsys, refused, recipe):
    presets = [find_config(str(path)) for path in sorted(SHIPPED.glob("presets/*.yaml"))]
    assert all(preset.is_preset for preset in presets)
    if recipe == "surface":
        [protocol] = (preset for preset in presets if preset.path.stem == "paper_protocol")
        presets.remove(protocol)
        error = refused("fit", "--config=experiments/surface_table.yaml", f"--config={protocol.path}")
        assert "frames each scan itself" in error
    config = printed_config(capsys, f"{recipe}_table", *(f"--config={preset.path}" for preset in presets))
    assert (config["name"], config["data"]["init_args"]["category"]) == (f"{recipe}_table", "table")
    assert set(config["upstream"].values()) <= {*RECIPES, "segment_furniture"}


def test_a_category_may_be_ones_own_and_have_its_own_schedule(capsys, refused):
    own, table = (printed_config(capsys, f"ppcc_{category}", "--size=smoke") for category in ("office_chair", "table"))
    assert own["data"]["init_args"]["category"] == "office_chair"
    assert (own["trainer"]["max_epochs"], table["trainer"]["max_epochs"]) == (500, 200)
    assert "no such file" in refused("fit", "--config=experiments/presets/small_chair.yaml")


@pytest.mark.parametrize("recipe", ["p2m2", "ppcc"])
def test_the_two_real_chair_files_say_what_their_recipes_do(capsys, tmp_path, recipe):
    shutil.copy(SHIPPED / f"{recipe}.yaml", tmp_path)
    real = printed_config(capsys, f"{recipe}_chair", "--size=smoke")
    with pytest.raises(SystemExit):
        main(["fit", f"--config={tmp_path / recipe}_chair.yaml", "--size=smoke", "--print_config"])
    assert yaml.safe_load(capsys.readouterr().out) == real


def test_print_config_shows_the_effective_rates_and_dimensions(capsys):
    model = printed_config(capsys, "pretrain_chair", "--size=small", "--model.network.dims={width: 64}")["model"]
    arguments = model["init_args"]
    assert (arguments["lr"], arguments["text_lr"], arguments["optimizer"]) == (1e-3, 3e-4, "muon")
    assert arguments["network"]["init_args"]["dims"].items() >= {"width": 64, "proxies": 48}.items()


def test_a_recipe_may_amend_a_preset_and_flags_still_win(capsys):
    def settings(experiment, preset, *flags):
        return printed_config(capsys, experiment, f"--config=experiments/presets/{preset}.yaml", *flags)

    small = settings("partflow_chair", "small")
    assert small == settings("partflow_chair", "small", "--data.batch_size=64")
    others = [settings("partflow_chair", "small", "--data.batch_size=8"), settings("partflow_chair", "smoke")]
    assert [config["data"]["init_args"]["batch_size"] for config in (small, *others)] == [64, 8, 4]


def test_help_leads_with_the_experiments_own_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "--config=experiments/ppcc_table.yaml", *SMOKE, "--help"])
    lead, _, rest = " ".join(capsys.readouterr().out.split()).partition("--trainer.")
    assert all(option in lead for option in ("--model.scan_weight", "--model.network.refine", "--data.scans"))
    assert (
        "default: table" in lead
        and "default: 0.003" in lead
        and "--upstream.segmenter" in lead
        and "max_epochs" in rest
    )


def test_every_study_names_files_that_exist():
    studies = [yaml.safe_load(path.read_text()) for path in SHIPPED.glob("tables/*.yaml")]
    rows = [row["files"] if isinstance(row, dict) else row for study in studies for row in study.values()]
    files = {file for row in rows for file in row}
    assert len(studies) == 3 and all(find_config(file.replace("<c>", c)) for file in files for c in ("chair", "lamp"))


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


@pytest.mark.parametrize("ablation", everything(ABLATIONS, ["p2m2_a", "ppcc_neither", "ppcc_paper"]))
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


def test_the_part_only_control_is_never_shown_a_description(upstream, tmp_path, monkeypatch, legless):
    shown, tokenise = [], TextEncoder.tokenise
    monkeypatch.setattr(TextEncoder, "tokenise", lambda self, texts: shown.extend(texts) or tokenise(self, texts))
    control = "--config=experiments/ablations/p2m2_part_only.yaml"
    run = fit("p2m2_chair", tmp_path, control, "--data.several_share=0.5", *upstream("pretrain", "segmenter"))
    assert main(reopen("test", run)) == 0
    with pytest.warns(partlab.InputWarning) as warned:
        partlab.load(run).complete(legless, "long legs", "y", "+z")
    assert any("long" in str(warning.message) for warning in warned)
    names = {phrase(part) for part in CATEGORIES["chair"].parts}
    assert {name for text in shown for name in text.split(" and ")} == names


@pytest.mark.exhaustive
def test_the_papers_p2m2_pretrains_with_the_papers_negatives(trained, upstream, tmp_path):
    fit("p2m2_chair", tmp_path, "--config=experiments/ablations/p2m2_paper.yaml", *upstream("segmenter"))
    plain, usual = (
        partlab.load(run).about for run in (tmp_path / "pretrain_chair/version_0", trained("pretrain_chair"))
    )
    assert plain["weights"] != usual["weights"]
