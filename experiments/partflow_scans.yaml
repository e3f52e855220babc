# PartFlow, trained as ever on labelled shapes alone, and tested on the real-scan benchmark.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.FlowStage
  init_args:
    network:
      class_path: partlab.nets.PartFlow
      init_args:
        classifies_completeness: true
data:
  class_path: partlab.data.FlowData
  init_args:
    benchmark: scans
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
presets:
  small: {data: {init_args: {batch_size: 64}}}
  medium: {data: {init_args: {batch_size: 64}}}
