# Random and worst-case changes at the same 12 values of epsilon, for any task.
# Extend it with your `task`, `dataset` and `model`. PGD costs 40 gradients for each image and
# level, and `auto` up to several hundred, so begin with --limit.
description: Calibrated noise, FGSM, PGD and the worst case over an ensemble, at 12 levels each.
scenarios:
  noise: [calibrated_gaussian, salt_and_pepper]
  attacks: [fgsm, pgd]
  worst_case: [auto]
