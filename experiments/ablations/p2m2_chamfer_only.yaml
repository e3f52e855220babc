# Overlay for p2m2_*: the paper's loss alone, with no obedience term and no matching.
model:
  init_args:
    obedience_weight: 0
    matching: false
data:
  init_args:
    contrary_share: 0
