# wandb sweep experiments/sweeps/surface.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/unseen_f, goal: maximize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 2.0e-4, max: 3.0e-3}
  model.init_args.seen_weight: {values: [0.1, 0.25, 0.5]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/surface_furniture.yaml
  - ${args}
