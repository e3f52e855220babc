# pcl2pcl on the part-removal benchmark: a GAN between codes, with no pairs.
upstream:
  autoencoder: autoencoder
  segmenter: segment
model:
  class_path: partlab.stages.Pcl2PclStage
  init_args:
    optimizer: adamw
    weight_decay: 0
    network:
      class_path: partlab.nets.Pcl2Pcl
data:
  class_path: partlab.data.PartData
  init_args:
    batch_size: 24
trainer:
  max_epochs: 1000
  check_val_every_n_epoch: 10
