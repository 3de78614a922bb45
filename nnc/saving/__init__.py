"""What a network and a model put in their file, as plain data. See docs/file-format.md."""
