"""Adapts Faust so that it handles slices and loses nothing. No other package imports it."""
