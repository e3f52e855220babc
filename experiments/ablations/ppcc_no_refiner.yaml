# Overlay for ppcc_*.
model:
  init_args:
    network:
      init_args:
        refine: false
