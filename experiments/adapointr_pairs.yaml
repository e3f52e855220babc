# AdaPoinTr on partial and complete pairs: your own, or PCN, ShapeNet-55 or MVP, as --data.source holds.
model:
  class_path: partlab.stages.SupervisedStage
  init_args:
    network:
      class_path: partlab.nets.AdaPoinTr
data:
  class_path: partlab.data.PairData
trainer:
  max_epochs: 300
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
