from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from conftest import fit, fit_arguments, reopen, results
from hypothesis import given, settings
from hypothesis import strategies as st

import partlab
from partlab import ops
from partlab.cli import main
from partlab.data import FlowData, PartData
from partlab.data.completeness import completeness_cases
from partlab.data.descriptions import measure_parts
from partlab.data.sensor import TensorRandom
from partlab.files import Cloud, write_cloud
from partlab.nets import Lexicon
from partlab.nets.partflow.lexicon import ASKED
from partlab.nets.partflow.patches import CELLS, cell_points, points_in
from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.prompts import clauses, style_words
from partlab.shapes.shape import RESTYLED

pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")
POSE = {"up": "y", "front": "+z"}
BACK, SEAT, LEG, ARMREST = range(4)
LENGTH = [attribute.name for attribute in ATTRIBUTES].index("length")


@pytest.fixture(scope="module")
def model(trained):
    return partlab.load(trained("partflow_chair"))


def new_points(answers):
    return np.stack([answer.points[answer.generated] for answer in answers])


def test_samples_differ_repeat_by_seed_and_begin_with_the_default(model, legless):
    first, again, other = (
        new_points(model.complete(legless, "legs", samples=3, seed=seed, **POSE)) for seed in (0, 0, 1)
    )
    [default], [hedged] = (new_points(model.complete(legless, "legs", hedge=hedge, **POSE)) for hedge in (False, True))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first[0], default, atol=1e-3)
    clouds = [*first, *other[1:], hedged]
    assert min(np.abs(a - b).max() for i, a in enumerate(clouds) for b in clouds[:i]) > 0.01
    with pytest.raises(partlab.PartlabError, match="one answer"):
        model.complete(legless, "legs", samples=2, hedge=True, **POSE)


@pytest.mark.parametrize("count", [1, 700, 70_001])
def test_any_number_of_labelled_points_go_to_the_parts_asked_for(model, legless, count):
    [done] = model.complete(legless, "thin legs and low armrests", new_points=count, **POSE)
    assert done.generated.sum() == len(np.unique(done.points[done.generated], axis=0)) == count
    assert set(done.labels[done.generated]) <= {LEG, ARMREST}
    np.testing.assert_array_equal(done.points[~done.generated], legless)


def test_without_a_prompt_it_adds_what_it_finds_missing_unless_denied(trained, legless):
    model = partlab.load(trained("partflow_chair"))
    read = model.pipeline.network.reader.read

    def parts_added(prompt, missing, replace=()):
        # The last three outputs are each part's existence, share and missing share.
        read.weight.data[-3:], read.bias.data[-3:] = 0, torch.tensor([5.0, 0, missing])
        [done] = model.complete(legless, prompt, replace=replace, **POSE)
        return set(done.labels[done.generated])

    assert parts_added(None, 5) == {BACK, SEAT, LEG, ARMREST}
    assert parts_added("without arms", 5) == parts_added("no arms", 5, "armrest") == {BACK, SEAT, LEG}
    with pytest.warns(partlab.InputWarning, match="no points were added"):
        assert parts_added(None, -5) == set()

    model.pipeline.network.completeness.read[-1].bias.data += 20
    assert parts_added(None, 5) == parts_added("no arms", 5) == set()
    assert parts_added("legs", 5) == parts_added(None, 5, "leg") == {LEG}


def test_a_back_that_is_gone_is_to_be_grown_only_under_a_prompt(monkeypatch):
    monkeypatch.setattr("partlab.data.flow.UNPROMPTED_SHARE", 0.5)
    data = FlowData(builtin_shapes=24, batch_size=96, sensor_share=0)
    drawn = data.draw(np.random.default_rng(0))
    batch = data.build(drawn, TensorRandom(0), 128)
    removed, prompted = drawn[2], torch.tensor([bool(text) for text in batch.tokens])
    assert set(prompted[removed[:, BACK]].tolist()) == set(prompted[removed[:, LEG]].tolist()) == {False, True}
    assert torch.equal(batch.shares[:, BACK] > 0, prompted | ~removed[:, BACK])
    assert (batch.shares[:, LEG] > 0).all()


def test_a_cloud_counts_as_whole_only_if_it_has_every_part_that_it_needs():
    # Three balls, far enough apart that no distortion mixes them up. The top one is optional.
    labels = torch.arange(1500).expand(200, -1) % 3
    points = 0.05 * torch.randn(200, 1500, 3) + 10 * (labels[..., None] - 1) * torch.tensor([0, 1, 0])
    clouds, whole = completeness_cases(points, labels, torch.tensor([False, False, True]), 512, TensorRandom(0))
    found = torch.stack([((clouds[..., 1] / 10).round() == level).any(1) for level in (-1, 0, 1)], 1)
    assert 0.35 < whole.float().mean() < 0.7
    assert found[whole, :2].all() and not found[whole, 2].all() and not found[~whole, :2].all()


@pytest.mark.parametrize(
    "prompt",
    [
        "Thin, long LEGS and a tall back",
        "the back is tall and the legs are thin and long",
        "a chair with tall backrest; long thin feet.",
    ],
)
def test_words_go_to_their_part_however_they_are_ordered(model, prompt):
    found, plain, swapped = model.pipeline.text.tokenise(
        [prompt, "tall back and thin long legs", "thin back and tall legs"]
    )
    assert torch.equal(found, plain) and not torch.equal(found, swapped)
    assert found[:, ASKED].tolist() == [1, 0, 1, 0]


def test_another_form_of_a_known_word_means_the_same(model):
    assert torch.equal(*model.pipeline.text.tokenise(["thinnest, widest legs", "thin wide legs"]))


def test_a_word_of_the_thesaurus_fills_the_slots_of_its_known_word(model):
    assert model.pipeline.text.guesses("scrawny zigzag legs") == {"scrawny": "thin"}
    assert torch.equal(*model.pipeline.text.tokenise(["scrawny zigzag legs", "thin legs"]))


def test_a_degree_scales_its_own_word_only_for_a_model_that_learned_degrees(model):
    prompts = ["very thin slightly long legs", "thin legs", "long legs", "legs"]
    graded, thin, long, bare = model.pipeline.text.tokenise(prompts)
    assert torch.equal(graded, bare + 2 * (thin - bare) + 0.5 * (long - bare))
    earlier = Lexicon(**{**model.pipeline.text.arguments, "graded": False})
    assert torch.equal(*earlier.tokenise([prompts[0], "thin long legs"]))


def test_training_says_very_of_the_longest_legs_and_slightly_of_those_that_are_just_long():
    data = FlowData(builtin_shapes=96)
    lengths = measure_parts(data.labelled_shapes("train"), data.category)[:, LEG, LENGTH]
    said = {"slightly": [], "very": []}
    random = Random(0)
    for index in np.flatnonzero(data.removable("train")[:, LEG]).repeat(10):
        text, named, truthful = data._prompt(index, [LEG], 0, random)
        legs = [words for part, _, words in clauses(data.category, text) if part == LEG]
        for adverb, word in pairwise(legs[0]):
            if adverb in said and word == "long" and truthful and named[LEG, LENGTH]:
                said[adverb].append(lengths[index])
    assert data.thresholds.high[LEG, LENGTH] < min(said["slightly"]) < max(said["slightly"]) < min(said["very"])


def test_a_restyled_part_is_always_removed_and_asked_for_by_its_style():
    data = FlowData(source="restyled", builtin_shapes=24, batch_size=48)
    indices = list(range(24))
    data.draw_shapes = lambda rng: indices
    _, _, removed, _, prompts = data.draw(np.random.default_rng(0))
    for index, text in enumerate(prompts.text):
        styles = data.shapes("train")[index].styles
        name = styles[RESTYLED]
        assert removed[index].tolist() == [part == name for part in data.category.part_names]
        assert any(word in text for word in style_words(styles[name]))


def test_a_sharpener_moves_all_but_hedged_points(tmp_path, upstream, legless):
    run = fit("partflow_chair", tmp_path, "--model.network.sharpens=true", *upstream("segmenter"))
    sharp, plain = partlab.load(run), partlab.load(run)
    plain.pipeline.network.sharpener = None
    for hedge in (False, True):
        moved, unmoved = (new_points(m.complete(legless, "legs", hedge=hedge, **POSE)) for m in (sharp, plain))
        assert moved.shape == unmoved.shape and np.isfinite(moved).all() and np.array_equal(moved, unmoved) == hedge


def test_a_run_started_from_a_model_with_a_bert_keeps_its_words_and_stores_no_bert(tmp_path, upstream):
    source = Path(__file__).with_name("formats") / "partflow_2.safetensors"
    run = fit("partflow_chair", tmp_path, f"--init_from={source}", *upstream("segmenter"))
    old, new = (partlab.load(model).pipeline.text for model in (source, run))
    assert old.state_dict() and not new.state_dict() and "tokenizer" not in new.arguments
    assert torch.equal(*(text.tokenise(["tall open back and thin splayed legs"]) for text in (old, new)))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_drawn_points_lie_on_the_surface_that_training_sees(seed):
    patches = torch.randn(1, 2, 6, 3, generator=torch.Generator().manual_seed(seed)) / 10
    ticks = torch.linspace(0, 1, 12)
    surface = torch.cat([cell_points(patches, within) for within in torch.cartesian_prod(ticks, ticks)], 1)
    drawn = points_in(patches, torch.arange(2 * CELLS).repeat_interleave(600)[None])
    assert max(distances.max() for distances in ops.two_way_distances(drawn, surface)) < 0.05


def test_the_command_writes_each_sample(trained, tmp_path, legless):
    write_cloud(tmp_path / "in.ply", Cloud(legless))
    files = [str(trained("partflow_chair")), str(tmp_path / "in.ply"), "-o", str(tmp_path / "out.ply")]
    assert main(["complete", *files, "--prompt=legs", "--samples=2", "--points=300", "--up=y"]) == 0
    first, second = (partlab.read_points(tmp_path / f"out_{k}.ply") for k in (1, 2))
    assert len(first) == len(second) == len(legless) + 300 and not np.allclose(first, second)


def test_one_run_is_scored_on_both_benchmarks_and_learns_a_users_own_words(tmp_path, upstream, refused, legless):
    (prompts := tmp_path / "own.csv").write_text(
        f"{PartData(builtin_shapes=24).shapes('train').ids[0]},leg,baroque claws"
    )
    run = fit("partflow_chair", tmp_path, f"--data.prompts={prompts}", *upstream("segmenter"))
    assert main(reopen("test", run)) == 0
    assert {"obedience_sampled", "bare/best_part_cd_l2", "hedged/part_cd_l2", "mmd_set"} <= results(run)[
        "metrics"
    ].keys()
    assert main(reopen("test", run, "--data.benchmark=scans")) == 0
    assert results(run)["protocol"]["benchmark"] == "scans" and results(run)["metrics"]["cut_out_l1"] > 0
    own, bare = (partlab.load(run).complete(legless, prompt, **POSE) for prompt in ("baroque claws", "legs"))
    assert set(own[0].labels[own[0].generated]) == {LEG} and not np.allclose(new_points(own), new_points(bare))
    assert "--data.benchmark scans" in refused(*fit_arguments("partflow_chair", tmp_path, f"--data.scans={tmp_path}"))
