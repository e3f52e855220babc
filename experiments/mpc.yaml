# MPC on the part-removal benchmark: a GAN between codes, with no pairs and many answers.
upstream:
  autoencoder: autoencoder
  vae: vae
  segmenter: segment
model:
  class_path: partlab.stages.MPCStage
  init_args:
    optimizer: adamw
    weight_decay: 0
    network:
      class_path: partlab.nets.MPC
data:
  class_path: partlab.data.PartData
  init_args:
    batch_size: 50
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
categories:
  table: {trainer: {max_epochs: 400}}
