"""What a report shows in each format, and which files it may replace."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from browser import chromium
from conftest import SMOKE, reopen

from partlab.cli import main
from partlab.protocols import Example, Scores
from partlab.protocols.benchmarks import MVPBenchmark, PartRemoval
from partlab.runs.results import Results, write_results
from partlab.views.gallery import draw_gallery
from partlab.views.tables import build_tables

STORED = Path(__file__).with_name("formats")
CASES = [f"chair{number}-leg" for number in range(8)]
PROMPT = r"<i>thin $\frac$ legs"
AWKWARD_NAME = r"[1]*_<b>$\frac$ & 5% #~^"


def scored(folder, name, means, seed=0, protocol=PartRemoval, **more):
    """A run with every column of its protocol. Cases vary evenly about ``means``, or else about 0.0123."""
    means = {column.key: 0.0123 for column in protocol.COLUMNS} | means
    columns = {key: mean * np.linspace(0.5, 1.5, len(CASES)) for key, mean in means.items()}
    record = {"split": "test", "category": "chair", "source": ["builtin"], "fingerprint": "same"}
    record["protocol"] = {"benchmark": "removed" if protocol is PartRemoval else "mvp"}
    record["table"] = protocol.table(record)
    clouds = np.random.default_rng(0).normal(size=(3, 20, 3))
    examples = {row: Example(*clouds, prompt=f"{PROMPT} {row}") for row in range(len(CASES))}
    run = folder / f"run{len(list(folder.glob('run*')))}"
    identity = {"experiment": name, "seed": seed, "recipe": name, **more}
    write_results(run, Scores(record, CASES, columns, means, examples), identity)
    return run


def report(folder, *arguments):
    assert main(["report", *map(str, arguments), "-o", str(folder)]) == 0
    names = ("tables.md", "tables.tex", "tables.csv", "report.html")
    return {name.partition(".")[2]: (folder / name).read_text(encoding="utf-8") for name in names}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    references = {"floor/part_cd_l2": 0.0001, "mirrored/part_cd_l2": 0.009, "mirrored/whole_cd_l2": 0.001}
    sharp = {"part_cd_l2": 0.005, "hedged/part_cd_l2": 0.003, "whole_cd_l2": 0.002, "obedience": 0.90001}
    plain = {"part_cd_l2": 0.004, "whole_cd_l2": 0.006, "obedience": 0.9}
    return [
        *(scored(folder, "sharp", sharp | references, seed) for seed in range(2)),
        *(scored(folder, "a_baseline_with_a_long_name_chair", plain, seed) for seed in range(2)),
        scored(folder, AWKWARD_NAME, {"part_cd_l2": 0.007}),
    ]


@pytest.fixture(scope="module")
def written(runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return folder, report(folder, *runs)


def test_headings_say_which_way_is_better(written):
    _, texts = written
    for heading in ("Part CD-L2 ×10³ ↓", "Obedience % ↑"):
        assert heading in texts["md"] and heading in texts["html"]
    assert r"$^3$~$\downarrow$" in texts["tex"] and r"\%~$\uparrow$" in texts["tex"]
    better = {row["metric"]: row["better"] for row in csv.DictReader(texts["csv"].splitlines())}
    assert better["part_cd_l2"] == "lower" and better["obedience"] == "higher"


def test_bold_is_the_best_as_printed_and_says_what_beats_it(written):
    _, texts = written
    # Obedience ties as printed; the mirrored input beats the whole score; the hedged answer has the best part score.
    expected = [("2.00", True), ("90.0", False), ("3.00", False), ("90.0", False)]
    for suffix, pattern in (
        ("md", r"\*\*([\d.]+)\*\*(†?)"),
        ("html", r"<b>([\d.]+)</b>(†?)"),
        ("tex", r"\\textbf{([\d.]+)}(\$\^\\dagger)?"),
    ):
        assert [(mean, bool(mark)) for mean, mark in re.findall(pattern, texts[suffix])] == expected
        assert "mirrored input beats every method" in texts[suffix] and "The sampling floor is" in texts[suffix]


def test_costs_are_averaged_over_seeds_and_blank_where_results_lack_them(tmp_path):
    costs = [{"parameters": 1_870_000, "training_minutes": minutes, "milliseconds": 12} for minutes in (10, 14)]
    runs = [scored(tmp_path, "new", {}, seed, costs=each) for seed, each in enumerate(costs)]
    lines = report(tmp_path / "report", *runs, scored(tmp_path, "old", {}))["md"].splitlines()
    new, old = (next(line for line in lines if line.startswith(f"| {name}")) for name in ("new", "old"))
    assert new.endswith("| 1.87 | 12.0 ± 2.8 | 12.0 ± 0.0 |") and old.endswith(") |  |  |  |")


def test_a_row_is_left_out_under_a_preset_that_it_has_no_form_for(tmp_path, refused):
    paper = "--config=experiments/presets/paper_protocol.yaml"
    error = refused("tables", "experiments/tables/ppcc.yaml", "--methods=surface", "-o", tmp_path, paper)
    assert "surface_chair has no paper_protocol form" in error and "no method is left" in error


def test_columns_are_chosen_and_ordered_in_every_format(runs, tmp_path, capsys, refused):
    texts = report(tmp_path / "two", *runs, STORED / "segment_run_1", "--columns=obedience,part_cd_l2")
    assert "'Chair, segmentation' has none of the --columns" in capsys.readouterr().err
    assert "| Method | Obedience % ↑ | Part CD-L2 ×10³ ↓ |\n" in texts["md"]
    assert r"\begin{tabular}{lrr}" in texts["tex"]
    assert {row["metric"] for row in csv.DictReader(texts["csv"].splitlines())} == {"obedience", "part_cd_l2"}
    for suffix in ("md", "tex", "html"):
        assert "Whole" not in texts[suffix] and "beats every method" not in texts[suffix]
    error = refused("report", *runs, "-o", tmp_path / "none", "--columns=tmd,chamfer")
    assert "'chamfer'; choose from part_cd_l2," in error and not (tmp_path / "none").exists()


def test_the_page_clips_nothing_and_hides_unticked_columns(written):
    folder, _ = written
    with chromium(folder.as_uri(), 1400, 800) as context:
        page = context.new_page()
        page.goto((folder / "report.html").as_uri())
        page.get_by_label("Whole CD-L2").uncheck()
        assert "Whole CD-L2" not in page.locator("table").inner_text()
        assert "†" not in page.locator("table").inner_text() and "Whole F@0.01" in page.locator("table").inner_text()
        page.get_by_label("Whole CD-L2").check()
        for width in (1400, 1024, 700, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
            edges = page.locator("td, th, img").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")
            assert max(edges) <= width
            assert page.locator("thead").is_visible() or width < 1400
        assert page.get_by_role("rowheader", name=AWKWARD_NAME).is_visible()


def test_the_gallery_shows_prompts_and_is_saved_as_a_figure(runs, written):
    folder, texts = written
    [table] = build_tables([Results.read(run) for run in runs])
    drawn = [" ".join(text.get_text().split()) for text in draw_gallery(table).figure.texts]
    assert drawn[0] == f"best: chair0-leg “{PROMPT} 0”" and drawn[5] == f"worst: chair7-leg “{PROMPT} 7”"
    assert "<i>" not in texts["html"] and "&lt;i&gt;thin" in texts["html"]
    assert (folder / "gallery.pdf").read_bytes().startswith(b"%PDF")


def test_a_tested_run_has_its_prompts_and_older_results_say_that_they_lack_them(tmp_path):
    run = shutil.copytree(STORED / "p2m2_run_1", tmp_path / "run")
    assert main(reopen("test", run, checkpoint="last")) == 0
    page = report(tmp_path / "report", run)["html"]
    assert "do not hold their prompts" not in page and re.search(r"best: \S+ “[a-z]", page)
    with np.load(run / "clouds.npz") as stored:
        older = {name: stored[name] for name in ("input", "output", "truth")}
    np.savez(run / "clouds.npz", **older)
    assert "do not hold their prompts" in report(tmp_path / "report", run)["html"]


@pytest.mark.parametrize("name", ["tables.tex", "gallery.pdf"])
def test_only_partlabs_own_files_are_replaced(runs, tmp_path, refused, name):
    (tmp_path / name).write_text("mine")
    assert f"{name} would be replaced" in refused("report", runs[0], "-o", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name] and (tmp_path / name).read_text() == "mine"
    report(tmp_path, runs[0], "--overwrite")
    assert "a_baseline" in report(tmp_path, runs[2])["md"]


def test_a_report_without_a_gallery_removes_only_its_own_earlier_one(runs, tmp_path):
    report(tmp_path, runs[0])
    report(tmp_path, STORED / "segment_run_1")
    assert not (tmp_path / "gallery.pdf").exists()
    (tmp_path / "gallery.pdf").write_text("mine")
    report(tmp_path, STORED / "segment_run_1")
    assert (tmp_path / "gallery.pdf").read_text() == "mine"


def test_tables_refuses_before_it_trains(tmp_path, refused):
    (tmp_path / "tables.tex").write_text("mine")
    arguments = ["experiments/tables/p2m2.yaml", "-o", tmp_path, *SMOKE, f"--trainer.default_root_dir={tmp_path}"]
    assert "--overwrite" in refused("tables", *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["tables.tex"]


def test_the_latex_leaves_no_sign_unconverted(runs, tmp_path):
    assert report(tmp_path / "report", *runs, scored(tmp_path, "pcn", {}, protocol=MVPBenchmark))["tex"].isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles(written, tmp_path):
    folder, _ = written
    for name in ("tables.tex", "gallery.pdf"):
        shutil.copy(folder / name, tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{tables}"
        r"\noindent\includegraphics[page=1,width=\textwidth]{gallery}\end{document}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")
