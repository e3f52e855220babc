# wandb sweep experiments/sweeps/pretrain.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/retrieval_accuracy, goal: maximize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 1.0e-4, max: 3.0e-3}
  model.init_args.temperature: {values: [0.05, 0.1, 0.2]}
  model.init_args.text_lr: {distribution: log_uniform_values, min: 5.0e-6, max: 3.0e-4}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/pretrain_chair.yaml
  - ${args}
