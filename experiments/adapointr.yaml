# AdaPoinTr on the part-removal benchmark: no text, and its own loss on the whole shape.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.PromptedStage
  init_args:
    target: whole
    network:
      class_path: partlab.nets.AdaPoinTr
data:
  class_path: partlab.data.PartData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
