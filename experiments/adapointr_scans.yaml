# AdaPoinTr on the real-scan benchmark, trained on the source alone.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.AdaptiveStage
  init_args:
    scan_weight: 0
    adversarial_weight: 0
    network:
      class_path: partlab.nets.AdaPoinTr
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
