"""The sources that comments cite, each in one spelling."""
