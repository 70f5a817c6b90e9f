# Extend this with your own dataset and model. The dataset needs ImageNet's `resize: 256` and
# `crop: 224`, unless its images are 224x224 already. Add `baseline: alexnet` for mCE.
description: The released ImageNet-C's 15 corruptions at five severities, saved as JPEG at quality 85.
task: classification
scenarios:
  corruptions: [imagenet_c_released]
