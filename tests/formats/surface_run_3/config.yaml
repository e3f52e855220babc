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
  gradient_clip_val: 5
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
  class_path: partlab.stages.SurfaceStage
  init_args:
    network:
      class_path: partlab.nets.SurfaceNet
      init_args:
        kinds: null
        dims: null
        threshold: 0.02
    cell_weight: 0.5
    near_weight: 1.0
    offset_weight: 0.5
    label_weight: 0.1
    pose_weight: 0.1
    review_weight: 0.07
    seen_weight: 0.25
    lr: null
    weight_decay: 0.03
    optimizer: muon
data:
  class_path: partlab.data.SurfaceData
  init_args:
    scans: null
    category: chair
    source: builtin
    parts: null
    frame: input
    batch_size: 4
    steps_per_epoch: 3
    val_cases: 8
    builtin_shapes: 24
    skip_damaged: false
    allow_overlap: false
name: surface_chair
size: smoke
step: plain
init_from: null
upstream:
  segmenter: null
networks: []
