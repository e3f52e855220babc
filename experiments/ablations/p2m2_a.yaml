# Overlay for p2m2_*: no pre-training, and concatenation in place of attention.
upstream:
  pretrain: null
model:
  init_args:
    pretrained: false
    network:
      init_args:
        fusion: concatenation
