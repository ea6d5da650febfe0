"""Which method finds a planted rule: planting, teaching, verification, the race and the verdict."""
