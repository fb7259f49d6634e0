"""Training the optional ranker, promoting it and rolling it back."""
