"""Classification: the task, its metrics and folders of classes."""
