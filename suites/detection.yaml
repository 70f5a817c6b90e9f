# Extend this with your own dataset and model.
description: The 117 conditions of Shen et al., for detection.
extends: steering
task: detection
