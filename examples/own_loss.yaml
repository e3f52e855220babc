# Overlay: Chamfer plus a tenth of your own loss.
model:
  init_args:
    loss:
      class_path: partlab.losses.Sum
      init_args:
        terms:
          - class_path: partlab.losses.Chamfer
          - class_path: examples.own_loss.Hausdorff
            init_args: {weight: 0.1}
