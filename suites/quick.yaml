# Extend this with your own task, dataset and model.
description: A first look, with 16 conditions.
scenarios:
  camera:
    - {type: blur, levels: [2, 4]}
    - {type: noise, levels: [1, 3]}
    - distortion/2
    - jpeg_compression/4
    - motion_blur/3
  light:
    - {type: value_darker, levels: [3, 4]}
    - value_lighter/3
    - saturation_darker/5
    - blue_lighter/2
  weather: [fog/3, snow/3, frost/3]
