# DGCNN: parts and pose. The parts are clusters.
model:
  class_path: partlab.stages.SegmentationStage
  init_args:
    weight_decay: 1.0e-4
    network:
      class_path: partlab.nets.Segmenter
data:
  class_path: partlab.data.SegmentationData
  init_args:
    category: bookshelf
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
