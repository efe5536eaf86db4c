"""`emovote serve`: a request passes the guard, waits for a batch, and gets its answers."""
