# USSPA on the real-scan benchmark: unlabelled scans and complete shapes, with no pairs.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.USSPAStage
  init_args:
    weight_decay: 0
    network:
      class_path: partlab.nets.USSPA
data:
  class_path: partlab.data.ScanData
  init_args:
    batch_size: 4
    scan_ratio: 1
trainer:
  max_epochs: 480
  check_val_every_n_epoch: 5
