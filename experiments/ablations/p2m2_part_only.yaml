# Overlay for p2m2_*: the control that is told which part is gone, and nothing about it.
model:
  init_args:
    bare_prompts: true
