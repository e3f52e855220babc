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
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
# The paper trains the two large categories for fewer epochs.
categories:
  chair: {trainer: {max_epochs: 200}}
  table: {trainer: {max_epochs: 200}}
