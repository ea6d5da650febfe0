"""One function for each verb, which the command and the Python call share."""
