"""The colours that tasks draw with. They stay apart for colour-blind readers."""

Colour = tuple[int, int, int]

BLUE = (86, 180, 233)
"""The label, and an answer that agrees with it."""
ORANGE = (255, 110, 20)
"""The model's own answer, and one that is wrong."""
YELLOW = (250, 235, 60)
"""What the model missed."""
GREY = (170, 170, 170)
"""What is not scored."""
BLACK = (0, 0, 0)
