"""Methods that find pairs of spans which matter together."""
