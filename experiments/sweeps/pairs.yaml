# wandb sweep experiments/sweeps/pairs.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/cd_l1_half, goal: minimize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 2.0e-3}
  model.init_args.coarse_weight: {values: [0.1, 1.0, 0.5]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/pcn_pairs_all.yaml
  - ${args}
