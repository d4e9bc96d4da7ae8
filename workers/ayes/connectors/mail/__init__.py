"""Mail as events: each message is a comment, in the thread that its references and subject give it."""
