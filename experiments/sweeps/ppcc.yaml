# wandb sweep experiments/sweeps/ppcc.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/cd_l1_half, goal: minimize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 2.0e-3}
  model.init_args.scan_weight: {values: [0.03, 0.1, 0.3]}
  model.init_args.adversarial_weight: {values: [0, 1.0e-4, 1.0e-3]}
  model.init_args.dropped_share: {values: [0, 0.05, 0.1]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/ppcc_chair.yaml
  - ${args}
