description: The demo's model after robust training. The road scenes are synthetic.
extends: demo
model:
  type: torch
  factory: demo/pilot.py:Pilot
  weights: demo/hardened.safetensors
  height: 40
  width: 80
  interpolation: area
  unit: degrees
