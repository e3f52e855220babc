import numpy as np
import pytest
import torch
from conftest import NEEDS, fit
from transformers import BertConfig, BertModel, BertTokenizer

from partlab import nets
from partlab.data import FlowData, PairData, PartData, ScanData, SegmentationData, SurfaceData
from partlab.losses.adversarial import adversarial_losses, discriminator_accuracy
from partlab.losses.chamfer import scan_distance
from partlab.losses.contrastive import info_nce
from partlab.nets.ppcc import PartDiscriminators
from partlab.nets.segmenter import confident_labels
from partlab.shapes.prompts import fitting_pairs


@pytest.mark.parametrize(
    ("experiment", "data", "term", "share"),
    [
        ("pretrain_chair", PartData, "info_nce", 0.1),
        ("p2m2_chair", PartData, "dense", 0.3),
        ("segment_chair", SegmentationData, "labels", 0.2),
        ("partflow_chair", FlowData, "reconstruction", 0.5),
        ("ppcc_chair", ScanData, "whole", 0.4),
        ("surface_chair", SurfaceData, "dice", 0.6),
        ("pcn_pairs_chair", PairData, "whole", 0.4),
    ],
)
def test_each_stage_overfits_one_batch(tmp_path, monkeypatch, upstream, experiment, data, term, share):
    flags = upstream(*NEEDS[experiment.removesuffix("_chair")])
    flags += ["--model.segmented_share=0"] * (data is ScanData)
    draw, build = data.draw, data.build
    monkeypatch.setattr(data, "draw", lambda self, _: draw(self, np.random.default_rng(1)))
    monkeypatch.setattr(data, "build", lambda self, drawn, rng, count: build(self, drawn, type(rng)(0), count))
    run = fit(experiment, tmp_path, "--data.steps_per_epoch=120", "--trainer.max_epochs=1", *flags)
    table = np.genfromtxt(run / "metrics.csv", delimiter=",", names=True)
    losses = table[f"train{term}"][np.isfinite(table[f"train{term}"])]
    assert losses[-1] < share * losses[0]


def test_equal_phrases_are_not_negatives():
    claims = facts = torch.tensor([[1, 1, 7], [1, 1, 7], [1, -1, 8]])
    embeddings = torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    logits = embeddings @ embeddings.T * 20
    assert info_nce(logits, fitting_pairs(claims, facts)) < 1e-6
    assert info_nce(logits, torch.eye(3, dtype=torch.bool)) > 0.4


def test_text_encoder_gives_what_transformers_gives(tmp_path):
    tokenizer = BertTokenizer(
        {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tall", "back"])}
    )
    config = BertConfig(
        vocab_size=7,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        initializer_range=0.5,
    )
    bert, prompts = BertModel(config).eval(), ["Tall tall back", "back"]
    for piece in (bert, tokenizer):
        piece.save_pretrained(tmp_path)
    encoder = nets.TextEncoder.pretrained("paper", str(tmp_path))
    words, mask = encoder(encoder.tokenise(prompts))
    expected = bert(**tokenizer(prompts, padding=True, return_tensors="pt")).last_hidden_state
    torch.testing.assert_close(words[mask], expected[mask], atol=1e-4, rtol=1e-4)


def test_each_adversarial_term_reaches_only_its_own_side_and_they_oppose():
    torch.manual_seed(0)
    discriminators, (synthetic, real) = (
        PartDiscriminators(3, 8),
        (torch.randn(5, 3, 8, requires_grad=True) for _ in range(2)),
    )
    discriminator_loss, generator_loss = adversarial_losses(discriminators, synthetic, real)

    def reached(loss):
        gradients = torch.autograd.grad(
            loss, [synthetic, real, *discriminators.parameters()], allow_unused=True, retain_graph=True
        )
        return [gradient is not None for gradient in gradients]

    assert reached(discriminator_loss) == [False, False] + [True] * 6
    assert reached(generator_loss) == [False, True] + [False] * 6
    stepped = real - 0.1 * torch.autograd.grad(generator_loss, real)[0]
    assert adversarial_losses(discriminators, synthetic, stepped)[0] > discriminator_loss


def test_the_discriminators_accuracy_counts_both_domains_alike_and_is_logged(trained):
    synthetic, real = torch.tensor([[1.0], [1], [1], [-1]]), torch.tensor([[1.0]])
    assert discriminator_accuracy(lambda logits: logits, synthetic, real) == (0.75 + 0) / 2
    table = np.genfromtxt(trained("ppcc_chair") / "metrics.csv", delimiter=",", names=True)
    logged = table["traindiscriminator_accuracy"][np.isfinite(table["traindiscriminator_accuracy"])]
    assert len(logged) == 6 and (logged > 0).any() and (logged <= 1).all()


def test_the_papers_ppcc_has_the_published_refiner_and_gives_every_part_alike():
    with torch.device("meta"):
        assert sum(p.numel() for p in nets.PPCC(refiner="redraw").refiner.parameters()) == 4_013_836
    network = nets.PPCC(4, "smoke", refine=False, predicts_existence=False)
    seen = nets.Observation(torch.rand(1, 128, 3), torch.zeros(1, 128, dtype=torch.long))
    assert network(seen).labels[0].bincount().tolist() == [512] * 4


def test_scan_loss_is_zero_when_the_completion_contains_the_scan():
    scan, more, trusted = *torch.rand(2, 2, 50, 3), torch.ones(2, 50, dtype=torch.bool)
    assert scan_distance(scan, torch.cat([more, scan], 1), trusted) == 0
    assert scan_distance(scan, scan[:, :25], trusted) > 0


def test_a_part_that_does_not_exist_gets_no_points_and_an_unseen_one_no_nan():
    network = nets.PPCC(4, "smoke")
    seen = nets.Observation(
        torch.rand(1, 128, 3),
        torch.zeros(1, 128, dtype=torch.long),
        shares=torch.tensor([[0.5, 0.25, 0.25, 0]]),
    )
    prediction = network(seen)
    prediction.points.sum().backward()
    assert prediction.labels[0].bincount(minlength=4).tolist() == [1024, 512, 512, 0]
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.grad is not None)


def test_the_filter_drops_clutter_and_the_smallest_margins():
    logits = torch.tensor([[[5.0, 0, 0], [1, 1.1, 0], [0, 3, 0], [0, 0, 4]]])
    assert confident_labels(logits, 0.25).tolist() == [[0, -1, 1, -1]]


@pytest.mark.parametrize(
    ("network", "published"), [(nets.PCN, 4_109_187), (nets.FoldingNet, 2_407_430), (nets.TopNet, 6_032_929)]
)
def test_paper_sized_baselines_have_about_the_published_number_of_parameters(network, published):
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in network("paper", 2048).parameters())
    assert count == pytest.approx(published, rel=0.07)


def test_retrieval_gives_back_what_it_remembered_nearest_first():
    network, seen = nets.Retrieval("smoke"), nets.Observation(torch.rand(16, 128, 3) * torch.rand(16, 1, 3))
    with torch.no_grad():
        network.memorise([(seen, truth := torch.rand(16, 1024, 3))])
    for answer in (0, 1):
        seen.samples = torch.full((16,), answer)
        assert ((network(seen).points == truth).all((1, 2)) == (answer == 0)).all()


def test_paper_sized_pointr_has_the_published_number_of_parameters():
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in nets.PoinTr("paper", 96 * 16).parameters())
    assert count == pytest.approx(30_883_206, rel=0.005)
