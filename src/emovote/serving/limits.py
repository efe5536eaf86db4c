"""What the server takes, and how it says no."""

KEY_VARIABLE = "EMOVOTE_SERVER_KEY"
BODY_BYTES = 4 * 2**20
BODY_SECONDS = 30  # or a stalled client could hold up a shutdown for ever
REQUEST_TEXTS = 1000
OBJECT_FIELDS = 1000
QUEUE_TEXTS = 4000
QUEUE_CHARACTERS = 16_000_000
EXPLAINED_WORDS = 100
EXPLAINED_CHARACTERS = 5000


class Refusal(Exception):
    """The message goes to the client alone, and never to a log."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
