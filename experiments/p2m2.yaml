# P2M2-Net: a prompt steers the missing part.
upstream:
  pretrain: pretrain
  segmenter: segment
model:
  class_path: partlab.stages.PromptedStage
  init_args:
    network:
      class_path: partlab.nets.P2M2Net
data:
  class_path: partlab.data.PartData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
