"""`report.html`: the page for one run."""
