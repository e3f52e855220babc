# wandb sweep experiments/sweeps/partflow.yaml. Presets and data flags go before ${args}.
project: partlab
method: bayes
metric: {name: val/part_cd_l2, goal: minimize}
parameters:
  model.init_args.lr: {distribution: log_uniform_values, min: 2.0e-4, max: 8.0e-3}
  model.init_args.optimizer: {values: [adamw, muon]}
  model.init_args.box_weight: {values: [0.01, 0.03, 0.1]}
  model.init_args.network.init_args.flow_steps: {values: [4, 8, 16]}
  data.init_args.sensor_share: {values: [0.2, 0.3, 0.5]}
command:
  - ${env}
  - partlab
  - fit
  - --config=experiments/partflow_chair.yaml
  - ${args}
