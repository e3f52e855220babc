# PCN, trained on against a discriminator. `fit` trains pcn_pairs first, or reuses its finished run.
upstream:
  generator: pcn_pairs
model:
  class_path: examples.own_stage.AdversarialStage
  init_args:
    network:
      class_path: partlab.nets.PCN
data:
  class_path: partlab.data.PairData
trainer:
  max_epochs: 50
  check_val_every_n_epoch: 5
