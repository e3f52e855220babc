# Overlay for p2m2_*: the paper's own method, without partlab's additions.
model:
  init_args:
    obedience_weight: 0
    matching: false
    plain_negatives: true
    network:
      init_args:
        adds_sentence: false
data:
  init_args:
    contrary_share: 0
    several_share: 0
    sensor_share: 0
