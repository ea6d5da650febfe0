"""Models behind one interface: how they are loaded, batched, run and trained."""
