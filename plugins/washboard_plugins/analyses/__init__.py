"""What the commands `limits`, `sensitivity` and `explain` share."""
