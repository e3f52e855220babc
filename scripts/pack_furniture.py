"""Join finished runs into the shipped model: pack_furniture.py SURFACE SEGMENTER PARTFLOW... [-o FILE]"""

from argparse import ArgumentParser
from pathlib import Path

from partlab.digests import weights_digest
from partlab.inference import model_file
from partlab.shapes.signatures import join_signatures
from partlab.weights import SHIPPED_MODEL, checksum_line

# What a run says of the machine that trained it.
LOCAL = ("init_from", "sources", "key", "recipe")


def public(about):
    data = about["data"] | {"source": [Path(source).name for source in about["data"]["source"]]}
    return {name: value for name, value in about.items() if name not in LOCAL} | {"data": data}


def pack(surface_run, segmenter_run, prior_runs, path):
    surface, segmenter, *priors = (model_file.read(run) for run in (surface_run, segmenter_run, *prior_runs))
    pipeline = surface.pipeline
    pipeline.segmenter = segmenter.pipeline.segmenter
    about = public(surface.about) | {"priors": {}}
    for prior in priors:
        name = prior.pipeline.category.name
        prior.pipeline.segmenter = None
        pipeline.priors[name] = prior.pipeline
        about["priors"][name] = public(prior.about)
    # The digest is of the weights as they are loaded.
    about["weights"] = weights_digest(pipeline.half().float().state_dict())
    trained_shapes = join_signatures(*(model.trained_shapes for model in (surface, segmenter, *priors)))
    model_file.save(model_file.StoredModel(pipeline.half(), about, trained_shapes), path)
    path.with_suffix(".sha256").write_text(checksum_line(path))
    print(f"{path}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("surface")
    parser.add_argument("segmenter")
    parser.add_argument("priors", nargs="+")
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED_MODEL)
    args = parser.parse_args()
    pack(args.surface, args.segmenter, args.priors, args.output)
