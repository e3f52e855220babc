"""`export`, `score`, `report` and `tables`."""

import csv
import json
import re
import shutil

import layouts
import numpy as np
import pytest
from conftest import SMOKE, fit, reopen, results
from scipy import stats
from test_metrics import GOLDEN

from partlab import read_points
from partlab.cli import main


def score(capsys, *arguments):
    capsys.readouterr()
    assert main(["score", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def save(path, points):
    path.parent.mkdir(exist_ok=True)
    np.save(path, points) if path.suffix == ".npy" else np.savetxt(path, points)


def scored_copy(run, folder, *flags):
    run = shutil.copytree(run, folder)
    assert main(reopen("test", run, *flags)) == 0
    return run


def report(folder, *runs):
    assert main(["report", *map(str, runs), "-o", str(folder)]) == 0
    with (folder / "tables.csv").open(encoding="utf-8") as file:
        return {(row["method"], row["metric"]): row for row in csv.DictReader(file)}


def test_score_pairs_files_by_name_and_gives_the_golden_means(tmp_path, capsys, refused):
    for pair in GOLDEN["pairs"]:
        save(tmp_path / f"ours/{pair['name'].upper()}.xyz", pair["pred"])
        save(tmp_path / f"true/{pair['name']}.npy", pair["gt"])
    found = score(capsys, tmp_path / "ours", tmp_path / "true")
    assert found["count"] == 4
    for name, golden in {"cd_l2": "cd_l2_sum", "cd_l1_half": "cd_l1_half", "emd": "emd"}.items():
        assert found[name] == pytest.approx(np.mean([pair["expected"][golden] for pair in GOLDEN["pairs"]]), rel=1e-3)
    (tmp_path / "ours/NOISY_SPHERE.xyz").rename(tmp_path / "ours/stray.xyz")
    assert "no prediction for noisy_sphere.npy" in refused("score", tmp_path / "ours", tmp_path / "true")
    (tmp_path / "true/noisy_sphere.npy").unlink()
    assert "no ground truth for stray.xyz" in refused("score", tmp_path / "ours", tmp_path / "true")
    assert "partlab export" in refused("score", tmp_path / "true", tmp_path / "true", "-o", tmp_path / "run")


def test_score_takes_numbered_files_for_several_completions(tmp_path, capsys):
    example = GOLDEN["tmd_example"]
    save(tmp_path / "true/a.npy", example["partial"])
    for number, cloud in enumerate(example["completions"]):
        save(tmp_path / f"ours/a_{number + 1}.npy", cloud)
    assert score(capsys, tmp_path / "ours", tmp_path / "true")["tmd"] == pytest.approx(example["expected"]["tmd"])


@pytest.mark.parametrize(("experiment", "metric"), [("pcn_chair", "whole_cd_l2"), ("pcn_scans_chair", "cd_l1_half")])
def test_exported_inputs_score_what_the_input_row_says_and_join_the_table(
    trained, tmp_path, capsys, refused, experiment, metric
):
    run, out = scored_copy(trained(experiment), tmp_path / "run"), tmp_path / "benchmark"
    export = ["export", "--config", f"experiments/{experiment}.yaml", *SMOKE, "-o", str(out)]
    assert main(export) == 0
    assert "not empty" in refused(*export)
    assert score(capsys, out / "inputs", out / "truths", "-o", tmp_path / "lazy")["count"] == results(run)["count"]
    table = report(tmp_path / "report", run, tmp_path / "lazy")
    assert float(table["lazy", metric]["mean"]) == pytest.approx(
        float(table["Unchanged input", metric]["mean"]), rel=1e-4
    )
    assert float(table["Sampling floor", metric]["mean"]) < float(table["Mirrored input", metric]["mean"])


def test_a_report_averages_seeds_and_keeps_other_settings_apart(tmp_path, upstream):
    variants = ("--seed_everything=1", "--seed_everything=2", "--model.lr=1e-5")
    runs = [
        fit("pcn_scans_chair", tmp_path, flag, "--name=pcn_scans_chair", *upstream("segmenter")) for flag in variants
    ]
    assert [main(reopen("test", run)) for run in runs] == [0, 0, 0]
    row = report(tmp_path / "two", *runs[:2])["pcn_scans_chair", "cd_l2"]
    cases = np.array([np.genfromtxt(run / "cases.csv", delimiter=",", names=True)["cd_l2"] for run in runs[:2]])
    expected = cases.mean(), cases.mean(1).std(ddof=1), stats.t.ppf(0.975, 3) * stats.sem(cases.mean(0))
    assert [float(row[key]) for key in ("mean", "std_over_seeds", "ci95_over_shapes")] == pytest.approx(
        expected, rel=1e-3
    )
    seeds = [row["seeds"] for (_, metric), row in report(tmp_path / "all", *runs).items() if metric == "cd_l2"]
    assert seeds == ["", "", "2", "1", ""]
    page = (tmp_path / "all/report.html").read_text()
    assert [link[:15] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/png;"] * 2


def test_a_report_refuses_other_data_and_untested_runs(trained, tmp_path, refused):
    run = scored_copy(trained("pcn_chair"), tmp_path / "a")
    other = scored_copy(run, tmp_path / "b", "--data.builtin_shapes=40")
    assert "their data (fingerprint) differs" in refused("report", run, other, "-o", tmp_path / "report")
    record = results(run)
    (other / "results.json").unlink()
    assert "partlab test" in refused("report", run, other, "-o", tmp_path / "report")
    shutil.copy(run / "cases.csv", other)
    (other / "results.json").write_text(json.dumps({**record, "protocol": {**record["protocol"], "frame": "dataset"}}))
    assert "their frame differs" in refused("report", run, other, "-o", tmp_path / "report")
    assert not (tmp_path / "report").exists()


def test_a_runs_name_stays_text_in_every_format(trained, tmp_path):
    name = r"=1|<b>$\frac$ & 5%"
    assert (f"'{name}", "tmd") in report(tmp_path, scored_copy(trained("pcn_chair"), tmp_path / "a", f"--name={name}"))
    assert "&lt;b&gt;$" in (tmp_path / "report.html").read_text()
    assert r"=1\|\<b\>\$\\frac\$ \& 5%" in (tmp_path / "tables.md").read_text()
    assert r"\$\textbackslash{}frac\$ \& 5\%" in (tmp_path / "tables.tex").read_text()


@pytest.mark.exhaustive
def test_tables_trains_and_tests_once(tmp_path, upstream, refused):
    tables = ["tables", "experiments/tables/p2m2.yaml", "-o", str(tmp_path / "report"), *SMOKE, *upstream("segmenter")]
    tables += [f"--trainer.default_root_dir={tmp_path}", "--trainer.logger=false", "--methods"]
    assert "choose from pcn" in refused(*tables, "pnc")
    stamps = []
    for _ in range(2):
        assert main([*tables, "p2m2_a"]) == 0
        stamps.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("p2m2_a_chair/*/*.*")})
    assert stamps[0] == stamps[1] and "| p2m2_a_chair (smoke) |" in (tmp_path / "report/tables.md").read_text()


def test_the_diversity_protocol_varies_only_what_can_vary(trained, tmp_path):
    runs = {name: scored_copy(trained(f"{name}_chair"), tmp_path / name) for name in ("pcn", "knn", "p2m2")}
    for name, run in runs.items():
        found, cases = results(run)["metrics"], np.genfromtxt(run / "cases.csv", delimiter=",", names=True)
        assert (found["tmd"] > 0) == (name != "pcn") and found["uhd"] == 0 < found["uhd_resampled"]
        assert (
            np.isfinite(cases["mmd_set"]).sum() == 4 and not (cases["mmd_set"] > cases["mmd_per_input"] * 1.0001).any()
        )


def test_instance_removal_can_take_one_arm_and_needs_part_trees(tmp_path, upstream, refused):
    layouts.partnet_v0(data := tmp_path / "data")
    for number, chair in enumerate(layouts.CHAIRS):
        tree = json.loads((path := data / f"data_v0/{number}/result.json").read_text())
        tree[0]["children"].append({"id": 20, "name": "chair_back"})
        layouts.write(path, tree)
        halved = np.where((chair.labels == 0) & (chair.points[:, 0] > 0), 20, chair.labels + 10)
        layouts.write(path.parent / "point_sample/label-10000.txt", halved)
    flags = ["--data.benchmark=instances", f"--data.source={data}"]
    run = fit("p2m2_chair", tmp_path, *flags, *upstream("pretrain", "segmenter"))
    assert main(reopen("test", run)) == 0 and results(run)["count"] == 2 and results(run)["metrics"]["tmd"] > 0
    export = ["export", "--config", "experiments/p2m2_chair.yaml", *SMOKE, "--split=train"]
    assert main([*export, *flags, "-o", str(tmp_path / "out")]) == 0
    removed = [read_points(path) for path in (tmp_path / "out/parts").glob("*.ply")]
    tops = [cloud[cloud[:, 1] > cloud[:, 1].max() - 0.05, 0] for cloud in removed]
    assert len(removed) == 8 and any(top.min() >= 0 or top.max() <= 0 for top in tops)
    assert "data_v0" in refused(*export, flags[0], "-o", tmp_path / "none")
