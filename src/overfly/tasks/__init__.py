"""One module per task, and the routing of free text to a task."""
