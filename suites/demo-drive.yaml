description: The demo's plain model drives its synthetic roads.
extends: demo
plugins: [demo/drives.py]
task: driving
dataset:
  type: synthetic_drives
  positive: right
  camera: {focal: 200, height: 1.5, horizon: 48, fps: 10}
drive: {type: replay, speed: 15, wheelbase: 2.85, steering_ratio: 14.8}
scenarios:
  weather: [{type: fog, levels: [1, 3, 5]}, {type: snow, levels: [1, 3, 5]}]
  lens: [{type: blur, levels: [1, 3, 5]}]
  attack: [{type: fgsm, strengths: [2]}]
train: null
