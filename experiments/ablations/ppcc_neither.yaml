# Overlay for ppcc_*: neither discriminators nor refiner.
model:
  init_args:
    adversarial_weight: 0
    network:
      init_args:
        refine: false
