"""What ayes demo plays, and how it reads the results."""
