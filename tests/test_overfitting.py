"""Every baseline can learn one batch: not only its mean shape, which a falling loss would allow."""

import numpy as np
import pytest
import torch
from conftest import everything, fit

import partlab
from partlab import ops
from partlab.data import PairData, PartData, ScanData
from partlab.shapes.sampling import subsample


@pytest.fixture
def overfit(monkeypatch, tmp_path):
    """Trains on one batch. Gives the run, its pipeline, and that batch's input and a truth as the network sees them."""

    def train(method, data, truth, steps, *flags):
        draw, build = data.draw, data.build
        built = []

        def build_alike(self, drawn, rng, count):
            if not built:
                built.append(build(self, drawn, type(rng)(0), count))
            return built[0]

        with monkeypatch.context() as patch:
            patch.setattr(data, "draw", lambda self, _: draw(self, np.random.default_rng(1)))
            patch.setattr(data, "build", build_alike)
            schedule = [f"--data.steps_per_epoch={steps}", "--trainer.max_epochs=1", "--trainer.log_every_n_steps=50"]
            run = fit(f"{method}_chair", tmp_path, *schedule, "--model.lr=1e-2", *flags)
        pipeline = partlab.load(run).pipeline.requires_grad_(False)
        [batch] = built
        frame = pipeline.frame_of(batch.partial)
        return run, pipeline, frame.enter(batch.partial), frame.enter(getattr(batch, truth))

    return train


def distances(outputs, truths):
    """The mean CD-L1 half to each output's own truth, and to the others. They are equal if the input is ignored."""
    own, *others = (ops.chamfer(outputs, truths.roll(shift, 0), False).mean() / 2 for shift in range(len(truths)))
    return own.item(), torch.stack(others).mean().item()


def assert_learned(outputs, truths, share=0.7):
    own, others = distances(outputs, truths)
    assert own < 0.12 and own < share * others


SUPERVISED = ["pcn", "foldingnet", "topnet", "knn", "pointr", "adapointr", "snowflake", "pmpnet"]


@pytest.mark.parametrize("name", everything(SUPERVISED, SUPERVISED[:5]))
def test_a_supervised_baseline_overfits_one_batch(overfit, name):
    flags = ["--data.points=256"] + ["--model.network.append_input=false"] * (name == "pointr")
    _, pipeline, given, truths = overfit(f"{name}_pairs", PairData, "complete", 120, *flags)
    outputs = pipeline(given).points
    assert_learned(outputs, truths)
    # Chamfer is content with clumps; a one-to-one matching is not.
    assert ops.emd(outputs, truths).mean() < (0.2 if name == "foldingnet" else 0.35)


@pytest.mark.exhaustive
def test_the_latent_gans_and_their_autoencoders_overfit_one_batch(overfit):
    flags = ["--upstream.segmenter=null"]
    for name in ("autoencoder", "vae"):
        run, pipeline, _, truths = overfit(name, PartData, "whole", 250)
        assert_learned(pipeline.network(truths).points, truths)
        flags.append(f"--upstream.{name}={run}")
    # Among four shapes, the papers' weights leave it to the seed which of them a generator answers with.
    pcl2pcl = [*flags[:2], "--model.hausdorff_weight=6"]
    mpc = [*flags, "--model.latent_weight=0.5", "--model.lr=3e-3"]
    for name, own_flags in (("pcl2pcl", pcl2pcl), ("mpc", mpc)):
        _, pipeline, given, truths = overfit(name, PartData, "whole", 200, *own_flags)
        assert_learned(pipeline(given).points, truths)


def test_pfnet_overfits_one_batch(overfit):
    _, pipeline, given, truths = overfit("pfnet", PartData, "missing", 150, "--upstream.segmenter=null")
    assert_learned(pipeline(given).points, truths)


@pytest.mark.exhaustive
def test_usspa_overfits_one_batch(overfit, upstream):
    """It never sees the batch's partial clouds, only its complete ones."""
    _, pipeline, _, truths = overfit("usspa_scans", ScanData, "whole", 150, *upstream("segmenter"))
    assert_learned(pipeline.network.reconstruct(subsample(truths, 128))[2], truths, 0.8)


@pytest.mark.exhaustive
def test_optde_overfits_one_batch(overfit, upstream):
    _, pipeline, given, truths = overfit("optde_scans", ScanData, "whole", 150, *upstream("gan", "segmenter"))
    assert_learned(pipeline(given).points, truths, 0.8)


@pytest.mark.exhaustive
def test_shapeinversions_gan_finds_one_batch(overfit, upstream):
    """It has no input to tell the shapes by. Untrained, or under a two-sided penalty, it stays above 0.4."""
    flags = ["--model.lr=3e-3", "--model.network.dims={critic_width: 8}", *upstream("segmenter")]
    _, pipeline, _, truths = overfit("shapeinversion_scans", ScanData, "whole", 100, *flags)
    assert distances(pipeline.network.generator(pipeline.network.candidates[:4]), truths)[0] < 0.3
