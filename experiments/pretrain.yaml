# Contrastive pre-training of P2M2-Net's point and text encoders.
model:
  class_path: partlab.stages.ContrastiveStage
  init_args:
    weight_decay: 1.0e-6
    network:
      class_path: partlab.nets.PartEmbedder
data:
  class_path: partlab.data.PartData
  init_args:
    batch_size: 64
    several_share: 0
    sensor_share: 0
    contrary_share: 0
trainer:
  max_epochs: 2000
  check_val_every_n_epoch: 20
