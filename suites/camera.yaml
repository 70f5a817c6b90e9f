# Extend this with your own task, dataset and model. The dataset must be a sequence, with `depth`
# and a `camera` that has focal, f_number, pixel_pitch, full_well, read_noise and fps.
description: Six things that happen to a camera, each at five strengths in its own unit.
scenarios:
  light: [haze, underexposure]
  optics: [shake, aberration]
  link: [video_compression, frozen_frames]
