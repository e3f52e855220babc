# Useful results in minutes a stage on two cores.
size: small
data:
  init_args:
    batch_size: 16
    steps_per_epoch: 900
    val_cases: 128
trainer:
  max_epochs: 4
  check_val_every_n_epoch: 1
