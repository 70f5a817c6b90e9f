# Extend this with your own dataset and model. ImageNet's protocol is `resize: 256` and `crop: 224`
# on the dataset. Add `baseline: alexnet` for mCE.
description: The 15 corruptions of ImageNet-C, at five severities.
task: classification
scenarios:
  corruptions: [imagenet_c]
