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
  gradient_clip_val: null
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
  class_path: partlab.stages.ContrastiveStage
  init_args:
    network:
      class_path: partlab.nets.PartEmbedder
      init_args:
        dims: null
    temperature: 0.1
    text_lr: null
    text_encoder: null
    lr: null
    weight_decay: 1.0e-06
    optimizer: null
data:
  class_path: partlab.data.PartData
  init_args:
    benchmark: removed
    prompts: null
    several_share: 0.0
    sensor_share: 0.0
    contrary_share: 0.0
    category: chair
    source: builtin
    parts: null
    frame: input
    batch_size: 4
    steps_per_epoch: 3
    val_cases: 8
    builtin_shapes: 24
    skip_damaged: false
name: pretrain_chair
size: smoke
step: plain
upstream:
  pretrain: null
  segmenter: null
