"""From a comment's body to its prose, and from that to a stance and sources."""
