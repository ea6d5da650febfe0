"""The interaction study: which methods find two spans, one in each text of a pair, that only matter together."""
