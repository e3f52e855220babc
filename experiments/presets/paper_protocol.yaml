# The papers' frames: inputs are centred and scaled by their complete shape, which a user does not have.
data:
  init_args:
    frame: dataset
