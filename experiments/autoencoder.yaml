# The autoencoder of complete shapes that pcl2pcl and MPC build on.
model:
  class_path: partlab.stages.AutoencodingStage
  init_args:
    weight_decay: 0
    network:
      class_path: partlab.nets.Autoencoder
data:
  class_path: partlab.data.PartData
  init_args:
    batch_size: 200
trainer:
  max_epochs: 2000
  check_val_every_n_epoch: 20
