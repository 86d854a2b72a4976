"""Reading a user's files, as far as that needs no torch, so that a study can be planned without waiting for it."""
