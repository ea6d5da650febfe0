"""The methods that find pairs of spans which matter together. Each takes a task of one example."""
