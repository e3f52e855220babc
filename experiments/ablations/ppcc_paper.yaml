# Overlay for ppcc_*: the paper's own method, without partlab's additions.
model:
  init_args:
    lr: 1.0e-3
    # The paper's Chamfer distance and partlab's CD-L1 half differ by a factor of two.
    loss: {class_path: partlab.losses.Chamfer, init_args: {weight: 2}}
    part_loss: {class_path: partlab.losses.Chamfer, init_args: {weight: 2}}
    sum_parts: true
    coarse_weight: 0
    existence_weight: 0
    segmented_share: 0
    network:
      init_args:
        refiner: redraw
        predicts_existence: false
data:
  init_args:
    occlusion: crop
    scan_ratio: 1
