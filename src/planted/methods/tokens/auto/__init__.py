"""`auto`, the default method: cheap readings propose words, and deletions from the whole text decide."""
