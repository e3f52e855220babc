# DGCNN: parts and pose.
model:
  class_path: partlab.stages.SegmentationStage
  init_args:
    weight_decay: 1.0e-4
    network:
      class_path: partlab.nets.Segmenter
data:
  class_path: partlab.data.SegmentationData
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
