# Extend this with your own dataset and model.
description: The 117 conditions of Shen et al., for segmentation.
extends: steering
task: segmentation
