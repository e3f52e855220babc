# PPCC: learns from CAD shapes to complete real scans.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.AdaptiveStage
  init_args:
    weight_decay: 0
    network:
      class_path: partlab.nets.PPCC
data:
  class_path: partlab.data.ScanData
  init_args:
    category: chair
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
