"""The examples, and what else a user's own code relies on."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from conftest import SMOKE, command, fit, fit_arguments, reopen, results
from hypothesis import given, settings
from hypothesis import strategies as st
from lightning import Trainer
from test_reports import report

import partlab
from partlab import PartlabError, losses, nets
from partlab.cli import main
from partlab.data import PairData, PartData
from partlab.stages import PromptedStage, SupervisedStage

pytestmark = pytest.mark.filterwarnings("ignore::partlab.InputWarning")
ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT)


def resume_test_and_report(run, tmp_path):
    assert main(reopen("fit", run, "--trainer.max_epochs=3", checkpoint="last")) == 0
    assert torch.load(run / "checkpoints/last.ckpt")["global_step"] == 9
    assert main(reopen("test", run)) == 0
    assert any(method == run.parent.name for method, _ in report(tmp_path / "report", run))


def test_the_network_loss_and_reader_examples_fit_resume_test_report_and_load(tmp_path, upstream, legless, capsys):
    from examples.own_network import MyNet
    from examples.own_reader import write_archive

    write_archive(archive := tmp_path / "chairs.npz", 30)
    flags = ["--model.network=examples.own_network.MyNet", "--config=examples/own_loss.yaml", *upstream("segmenter")]
    flags += [f"--data.source={{path: {archive}, reader: {{class_path: examples.own_reader.Archive}}}}"]
    run = fit("pcn_chair", tmp_path, *flags, "--data.allow_overlap=true")
    resume_test_and_report(run, tmp_path)
    assert (
        results(run)["labels"] == ["the archive's labels"] and "own_loss.Hausdorff" in (run / "config.yaml").read_text()
    )

    with pytest.raises(PartlabError, match=r"examples\.own_network\.MyNet.*networks="):
        partlab.load(run)
    [done] = partlab.load(run, networks=[MyNet]).complete(legless, up="y", front="+z")
    assert done.generated.sum() == 1024
    np.save(tmp_path / "in.npy", legless)
    files = [str(run), str(tmp_path / "in.npy"), "-o", str(tmp_path / "out.ply"), "--up=y", "--front=+z"]
    assert main(["complete", *files, "--networks=examples.own_network.MyNet"]) == 0
    np.testing.assert_allclose(partlab.read_points(tmp_path / "out.ply"), done.points, atol=1e-5)
    assert main(["info", str(run)]) == 0 and "examples.own_network.MyNet" in capsys.readouterr().out


def test_a_loss_that_is_named_is_the_one_that_is_trained(tmp_path):
    def first_loss(*flags):
        run = fit("pcn_pairs_chair", tmp_path, "--trainer.max_epochs=1", *flags)
        return np.genfromtxt(run / "metrics.csv", delimiter=",", names=True)["trainwhole"][0]

    own = ["--model.loss=examples.own_loss.Hausdorff", "--model.loss.share=1"]
    assert first_loss(*own, "--model.loss.weight=3") == pytest.approx(6 * first_loss(), rel=1e-4)


@pytest.mark.exhaustive
def test_the_stage_example_steps_two_optimisers_on_two_processes_and_trains_its_upstream(tmp_path):
    probe = f"--trainer.callbacks={{class_path: probes.RankRecord, init_args: {{folder: {tmp_path}}}}}"
    flags = [*SMOKE, f"--trainer.default_root_dir={tmp_path}", "--trainer.logger=false", "--trainer.devices=2", probe]
    done = command("fit", "--config=examples/own_stage.yaml", *flags, "--trainer.accelerator=cpu")
    assert done.returncode == 0, done.stderr
    run = tmp_path / "own_stage/version_0"
    upstream = yaml.safe_load((run / "config.yaml").read_text())["upstream"]
    assert upstream == {"generator": str(tmp_path / "pcn_pairs_all/version_0")}
    one, other = (torch.load(tmp_path / f"rank_{rank}.pt") for rank in range(2))
    torch.testing.assert_close(one["last"], other["last"], rtol=0, atol=0)
    for name in ("discriminator.first.0.weight", "pipeline.network.coarse.2.weight"):
        assert not torch.equal(one["first"][name], one["last"][name])
    assert torch.load(run / "checkpoints/last.ckpt")["global_step"] == 6
    config = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(yaml.safe_dump(one_process(yaml.safe_load(config))))
    resume_test_and_report(run, tmp_path)
    assert partlab.load(run).part_names == ["object"]


def one_process(config):
    return config | {"trainer": config["trainer"] | {"devices": 1, "callbacks": None}}


SHIFTED = """
from partlab import nets

class PCN(nets.PCN):
    def forward(self, seen):
        prediction = super().forward(seen)
        prediction.points = prediction.points + {shift}
        return prediction
"""


@pytest.fixture
def own_pcn(tmp_path, monkeypatch):
    """Writes the module `mine` in the working directory, with a PCN that shifts its points."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(shift):
        (tmp_path / "mine.py").write_text(SHIFTED.format(shift=shift))
        sys.modules.pop("mine", None)

    yield write
    sys.modules.pop("mine", None)


def test_a_subclass_of_the_same_name_is_never_replaced_by_the_built_in_one(tmp_path, own_pcn, refused):
    own_pcn(50)
    run = fit("pcn_pairs_chair", tmp_path, "--model.network=mine.PCN")
    assert main(reopen("test", run)) == 0 and results(run)["metrics"]["cd_l1_half"] > 20
    assert "--model.network" in refused(*reopen("test", run, "--model.network=partlab.nets.PCN"))
    del sys.modules["mine"]
    with pytest.raises(PartlabError, match=r"mine\.PCN"):
        partlab.load(run)
    assert "mine" not in sys.modules


def test_answers_that_are_not_finite_stop_a_test_and_name_the_case(tmp_path, own_pcn, refused):
    own_pcn("(float('nan') if seen.samples is not None and len(seen.points) == 3 else 0)")
    run = fit("pcn_pairs_chair", tmp_path, "--model.network=mine.PCN")
    assert "chair-2-0 is not finite" in refused(*reopen("test", run, "--data.batch_size=3"))
    assert not (run / "results.json").exists()


def test_a_run_is_reused_only_while_its_networks_code_and_sizes_stand(tmp_path, own_pcn, monkeypatch):
    from partlab.cli.train import PartlabCLI, quietly

    class Key(PartlabCLI):
        def instantiate_classes(self):
            self.experiment.instantiate()

        def _run_subcommand(self, subcommand):
            self.key = self.experiment.identify()["key"]

    def key(shift):
        own_pcn(shift)
        with quietly():
            return Key("fit", fit_arguments("pcn_pairs_chair", tmp_path, "--model.network=mine.PCN")[1:]).key

    first = key(0)
    assert key("0  # a remark") == first != key(1)
    monkeypatch.setitem(nets.PCN.SIZES, "code", (48, 192, 1024))
    assert key(0) != first


def test_a_network_that_no_file_could_rebuild_is_refused_before_training():
    class Unstorable(nets.PCN):
        def __init__(self, activation=torch.relu):
            super().__init__("smoke")

    with pytest.raises(PartlabError, match="plain data"):
        SupervisedStage(Unstorable()).assemble(PairData(builtin_shapes=8))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("stage", "data", "score"), [(SupervisedStage, PairData, "cd_l2"), (PromptedStage, PartData, "tmd")]
)
def test_a_plain_trainer_fits_and_tests_and_leaves_the_data_alone(tmp_path, stage, data, score):
    stage = stage(nets.PCN("smoke"), loss=losses.Chamfer(squared=True))
    data = data(builtin_shapes=24, batch_size=4)
    before = stage.network.coarse[2].weight.clone()
    trainer = Trainer(max_steps=4, default_root_dir=tmp_path, enable_progress_bar=False, accelerator="cpu")
    trainer.fit(stage, data)
    assert not torch.equal(before, stage.network.coarse[2].weight)
    assert f"test/{score}" in trainer.test(stage, data, ckpt_path="best", verbose=False)[0]
    stage.save_model(tmp_path / "model.safetensors")
    assert main(["info", str(tmp_path)]) == 0


def test_init_from_starts_a_new_run_from_all_of_a_models_weights(trained, tmp_path, legless):
    source = trained("p2m2_chair")
    # No preset and no upstream flag: the size, the segmenter and the text encoder are the model's.
    flags = ["--data.builtin_shapes=32", "--data.batch_size=4", "--trainer.max_steps=2", "--model.lr=1e-9"]
    flags += ["--data.val_cases=4", f"--trainer.default_root_dir={tmp_path}", "--trainer.logger=false"]
    done = command("fit", "--config=experiments/p2m2_chair.yaml", f"--init_from={source}", *flags)
    assert done.returncode == 0 and "(100.0% of the values)" in done.stderr and "Took the segmenter" in done.stderr
    [run] = tmp_path.glob("*/version_*")
    tuned, original = partlab.load(run), partlab.load(source)
    torch.testing.assert_close(tuned.pipeline.state_dict(), original.pipeline.state_dict(), atol=1e-6, rtol=0)
    assert (tuned.about["init_from"], tuned.about["size"], tuned.about["steps"]) == (str(source), "smoke", 2)
    assert main(reopen("test", run)) == 0


def test_init_from_keeps_the_meaning_of_partflows_words_and_refuses_what_does_not_fit(trained, tmp_path, refused):
    source = trained("partflow_chair")
    (prompts := tmp_path / "own.csv").write_text("chair-0,back,baroque")
    run = fit(
        "partflow_chair", tmp_path, f"--init_from={source}", f"--data.prompts={prompts}", "--data.builtin_shapes=8"
    )
    old, new = (partlab.load(model).pipeline.text for model in (source, run))
    assert torch.equal(*(text.tokenise(["tall slatted back and thin sled legs"]) for text in (old, new)))
    assert new.slots[0]["baroque"][0] not in {slot for table in old.slots for own in table.values() for slot in own}
    assert "none of its layers fits" in refused(*fit_arguments("pcn_pairs_chair", tmp_path, f"--init_from={source}"))
    assert "--size smoke" in refused(
        *fit_arguments("partflow_chair", tmp_path, f"--init_from={source}", "--size=small")
    )


def save_bert(folder, width, with_tokenizer=True):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tall", "back"]
    config = BertConfig(
        vocab_size=7, hidden_size=width, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8
    )
    BertModel(config).save_pretrained(folder)
    if with_tokenizer:
        BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
    return folder


def test_dims_and_the_text_encoder_reach_the_upstream_run(tmp_path, upstream):
    flags = [f"--model.text_encoder={save_bert(tmp_path / 'bert', 12)}", "--model.network.dims={width: 48}"]
    run = fit("p2m2_chair", tmp_path, *flags, *upstream("segmenter"))
    for pipeline in (partlab.load(model).pipeline for model in (run, tmp_path / "pretrain_chair/version_0")):
        assert (pipeline.network.dims.width, pipeline.text.dims.width) == (48, 12)


def test_a_text_encoder_without_its_tokenizer_is_refused(tmp_path, refused):
    flag = f"--model.text_encoder={save_bert(tmp_path / 'bert', 32, with_tokenizer=False)}"
    assert "no tokenizer" in refused(*fit_arguments("pretrain_chair", tmp_path, flag))


def test_an_impossible_width_is_refused_by_name_before_any_upstream_trains(tmp_path, refused):
    flags = ["--size=paper", "--model.network.dims={width: 256}"]
    assert "dims.width (256)" in refused(*fit_arguments("p2m2_chair", tmp_path, *flags))
    assert not list(tmp_path.iterdir())


COMPLETERS = [kind for kind in nets.STORABLE.values() if kind.completes]


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
@pytest.mark.parametrize("kind", [*COMPLETERS, nets.Segmenter], ids=lambda kind: kind.__name__)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data())
def test_any_dimensions_either_work_or_are_refused_by_name(kind, data):
    dims = data.draw(
        st.dictionaries(st.sampled_from(list(kind.SIZES)), st.sampled_from([0, 1, 2, 3, 7, 20, 50]), max_size=2)
    )
    try:
        network = kind(size="smoke", dims=dims)
    except PartlabError as error:
        assert any(f"dims.{name}" in str(error) for name in dims)
        return
    points = torch.rand(2, network.dims.input_points, 3)
    if not network.completes:
        assert network(points).labels.isfinite().all()
        return
    words = torch.ones(2, 4, getattr(network.dims, "text_width", 1))
    labels = torch.zeros(points.shape[:2], dtype=torch.long)
    seen = nets.Observation(points, labels, words, words[..., 0] > 0, samples=torch.arange(2), seeds=[0, 0], count=64)
    assert network(seen).points.isfinite().all()


def test_sampler_settings_are_saved_and_may_change_in_a_test(trained, tmp_path, refused):
    run = shutil.copytree(trained("partflow_chair"), tmp_path / "run")
    spreads = []
    for temperature in (0.1, 2):
        assert main(reopen("test", run, f"--model.network.temperature={temperature}")) == 0
        spreads.append(results(run)["metrics"]["bare/mutual_part_cd_l2"])
    assert spreads[0] < spreads[1] and results(run)["sampler"]["temperature"] == 2
    assert len(list(run.glob("results_*.json"))) == 1
    assert partlab.load(run).pipeline.network.temperature == 1.1
