# Overlay for ppcc_*: keep the points that the segmenter is unsure of.
model:
  init_args:
    dropped_share: 0
