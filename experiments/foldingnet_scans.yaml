# FoldingNet on the real-scan benchmark, trained on the source alone.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.AdaptiveStage
  init_args:
    scan_weight: 0
    adversarial_weight: 0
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
  class_path: partlab.data.ScanData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
# The paper trains the two large categories for fewer epochs.
categories:
  chair: {trainer: {max_epochs: 200}}
  table: {trainer: {max_epochs: 200}}
