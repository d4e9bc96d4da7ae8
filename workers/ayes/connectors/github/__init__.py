"""GitHub, in and out: exports and webhooks as events, and the status comment."""
