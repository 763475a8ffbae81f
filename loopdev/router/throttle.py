"""What a router shares with others that ask the same providers."""

from contextlib import AbstractContextManager, nullcontext

from loopdev.router.models import Model


class Throttle:
    """This one shares nothing."""

    def turn(self, model: Model) -> AbstractContextManager[None]:
        """Waits until a request to `model` may leave. It comes before the reservation, so waiting books nothing."""
        return nullcontext()

    def told_to_wait(self, model: Model, until: float) -> None:
        """By the provider of `model`, in seconds since 1970."""
