# wandb sweep experiments/sweeps/segment.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/quality, goal: maximize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 3.0e-4, max: 5.0e-3}
  model.init_args.weight_decay: {values: [0, 1.0e-4, 1.0e-2]}
  model.init_args.pose_weight: {values: [0.05, 0.15, 0.5]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/segment_chair.yaml
  - ${args}
