# The surface network: where surface is, for one category or, as surface_furniture.yaml, for all furniture.
upstream:
  # It finds the up axis and the floor, and learns from generated furniture whatever this run's shapes are.
  segmenter: segment_furniture
model:
  class_path: partlab.stages.SurfaceStage
  init_args:
    weight_decay: 0.03
    optimizer: muon
    network:
      class_path: partlab.nets.SurfaceNet
data:
  class_path: partlab.data.SurfaceData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 5
