# Overlay for p2m2_*: pre-training, but concatenation in place of attention.
model:
  init_args:
    network:
      init_args:
        fusion: concatenation
