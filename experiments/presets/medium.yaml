# The small networks, trained on ten times as many shapes.
size: small
data:
  init_args:
    batch_size: 32
    steps_per_epoch: 1500
    val_cases: 256
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 1
