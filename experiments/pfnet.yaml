# PF-Net on the part-removal benchmark: the missing part alone, against a discriminator.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.PFNetStage
  init_args:
    weight_decay: 1.0e-3
    network:
      class_path: partlab.nets.PFNet
data:
  class_path: partlab.data.PartData
  init_args:
    batch_size: 24
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
