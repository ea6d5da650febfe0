"""The stages that any study may use. A stage loads a job's inputs, calls a plain function, and stores its result."""
