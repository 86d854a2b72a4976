"""One run from start to end, and what a finished run can do."""
