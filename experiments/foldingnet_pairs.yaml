# FoldingNet on partial and complete pairs: your own, or PCN, ShapeNet-55 or MVP, as --data.source holds.
model:
  class_path: partlab.stages.SupervisedStage
  init_args:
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
  class_path: partlab.data.PairData
trainer:
  max_epochs: 300
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
