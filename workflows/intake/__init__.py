"""From a file, however it was saved, to chunks of text cells that any worker can read. Every reader starts here."""
