description: A small, plainly trained steering model. The road scenes are synthetic.
extends: steering
plugins: [demo/roads.py]
dataset: {type: synthetic_roads, count: 100}
model:
  type: torch
  factory: demo/pilot.py:Pilot
  weights: demo/plain.safetensors
  height: 40
  width: 80
  interpolation: area
  unit: degrees
train:
  dataset: {type: synthetic_roads, first: 1000, count: 1000}
  validation: {type: synthetic_roads, first: 5000, count: 60}
