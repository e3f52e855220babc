# FoldingNet on the part-removal benchmark: no text, and Chamfer on the missing part.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.PromptedStage
  init_args:
    matching: false
    # Under Chamfer alone, much of the grid ends in a few clumps.
    loss:
      class_path: partlab.losses.Sum
      init_args:
        terms:
          - class_path: partlab.losses.Chamfer
          - {class_path: partlab.losses.SlicedWasserstein, init_args: {weight: 0.25}}
    network:
      class_path: partlab.nets.FoldingNet
      init_args:
        standardise: true
data:
  class_path: partlab.data.PartData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
