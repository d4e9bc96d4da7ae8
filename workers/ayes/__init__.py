"""Ayes tells a platform, live, whether its participants agree."""
