# Seconds, and no download: checks that an experiment runs.
size: smoke
data:
  init_args:
    batch_size: 4
    steps_per_epoch: 3
    val_cases: 8
    builtin_shapes: 24
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 1
  log_every_n_steps: 1
