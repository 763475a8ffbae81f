"""Reading a reply, applying it to a file, and the map of the repository."""
