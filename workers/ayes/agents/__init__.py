"""The two jobs that the runtime's Faust agents run: each decodes, calls the core and hands back changes."""
