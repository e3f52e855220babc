# OptDE on the real-scan benchmark. It measures features with the critic of ShapeInversion's tree GAN.
upstream:
  gan: shapeinversion_scans
  segmenter: segment
model:
  class_path: partlab.stages.OptDEStage
  init_args:
    weight_decay: 0
    network:
      class_path: partlab.nets.OptDE
data:
  class_path: partlab.data.ScanData
  init_args:
    batch_size: 10
    steps_per_epoch: 144
    scan_ratio: 1
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
