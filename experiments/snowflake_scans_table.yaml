# SnowflakeNet on the real-scan benchmark, trained on the source alone.
upstream:
  segmenter: segment_table
model:
  class_path: partlab.stages.AdaptiveStage
  init_args:
    scan_weight: 0
    adversarial_weight: 0
    network:
      class_path: partlab.nets.SnowflakeNet
      init_args:
        output_points: 2048
data:
  class_path: partlab.data.ScanData
  init_args:
    category: table
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
