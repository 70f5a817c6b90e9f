# Extend this with your own dataset and model.
description: The 117 conditions of Shen et al., for steering.
task: steering
scenarios:
  single: [basic]
  combined: [combined]
  unseen: [unseen]
