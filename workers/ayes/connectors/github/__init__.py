"""Everything about GitHub: it reads exports and webhooks into events, and keeps the status comment."""
