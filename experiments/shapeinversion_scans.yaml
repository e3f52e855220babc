# ShapeInversion on the real-scan benchmark: trains a tree GAN, which is inverted on each scan when it is used.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.TreeGANStage
  init_args:
    optimizer: adamw
    weight_decay: 0
    network:
      class_path: partlab.nets.ShapeInversion
data:
  class_path: partlab.data.ScanData
  init_args:
    batch_size: 128
trainer:
  max_epochs: 2000
  check_val_every_n_epoch: 20
