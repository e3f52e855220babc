# FoldingNet on the part-removal benchmark: no text, and Chamfer on the missing part.
upstream:
  segmenter: segment
model:
  class_path: partlab.stages.PromptedStage
  init_args:
    matching: false
    network:
      class_path: partlab.nets.FoldingNet
data:
  class_path: partlab.data.PartData
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
  gradient_clip_val: 10
