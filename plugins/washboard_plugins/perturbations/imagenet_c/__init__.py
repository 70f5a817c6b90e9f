"""ImageNet-C (Hendrycks and Dietterich, 2019), in the any-size form of Michaelis et al. (2019)."""

GROUPS = {
    "noise": ("gaussian_noise", "shot_noise", "impulse_noise"),
    "blur": ("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    "weather": ("snow", "frost", "fog", "brightness"),
    "digital": ("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
}
COMMON = tuple(name for group in GROUPS.values() for name in group)
VALIDATION = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
