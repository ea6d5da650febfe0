"""Points a salience method at a user's own model, and tests by intervention the words that it turns up."""
