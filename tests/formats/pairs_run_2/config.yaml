seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: 10
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: runs
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: partlab.stages.SupervisedStage
  init_args:
    network:
      class_path: partlab.nets.PCN
      init_args:
        output_points: null
        dims:
          code: 8
    loss: null
    coarse_loss: null
    coarse_weight: 1.0
    lr: null
    weight_decay: 0.0005
    optimizer: null
data:
  class_path: partlab.data.PairData
  init_args:
    category: chair
    points: 128
    mirror: true
    source: builtin
    parts: null
    frame: input
    batch_size: 4
    steps_per_epoch: 3
    val_cases: 8
    builtin_shapes: 24
    skip_damaged: false
    allow_overlap: false
name: pcn_pairs_chair
size: smoke
step: plain
init_from: null
upstream: {}
networks: []
