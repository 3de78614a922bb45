"""Models from other frameworks, and models for other runtimes."""
