# Random and worst-case changes at the same 12 values of epsilon, for any task.
# Extend it with your `task`, `dataset` and `model`. PGD costs 40 gradients for each image and
# level, so begin with --limit.
description: Calibrated noise, FGSM and PGD, at 12 levels each.
scenarios:
  noise: [calibrated_gaussian, salt_and_pepper]
  attacks: [fgsm, pgd]
