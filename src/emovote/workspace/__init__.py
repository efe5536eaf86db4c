"""Make a workspace, and bring newer data or code into it."""
