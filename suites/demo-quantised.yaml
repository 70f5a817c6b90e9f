description: The demo's hardened model, with its weights in 8 bits. The road scenes are synthetic.
extends: demo
model:
  type: torch
  factory: demo/pilot.py:Pilot
  weights: demo/quantised.safetensors
  height: 40
  width: 80
  interpolation: area
  unit: degrees
