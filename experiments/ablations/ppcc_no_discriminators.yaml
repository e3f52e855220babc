# Overlay for ppcc_*.
model:
  init_args:
    adversarial_weight: 0
