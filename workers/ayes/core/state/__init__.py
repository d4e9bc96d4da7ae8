"""What the processors keep and hand back: rows, ordered sets, timers and changes."""
