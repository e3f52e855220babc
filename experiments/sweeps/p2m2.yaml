# wandb sweep experiments/sweeps/p2m2.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/part_cd_l2, goal: minimize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 2.0e-3}
  model.init_args.obedience_weight: {values: [0, 0.01, 0.02, 0.05]}
  model.init_args.matching: {values: [true, false]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/p2m2_chair.yaml
  - ${args}
