"""Notifications through Apprise."""

import hashlib
import logging

from wattwho.errors import InputError, needs_extra
from wattwho.store.outbox import Message

with needs_extra("serve", "Sending notifications"):
    import apprise

# Their messages quote the address, and an Apprise address holds its own password.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Receiver:
    """One Apprise address."""

    def __init__(self, url: str) -> None:
        self._service = apprise.Apprise()
        if not self._service.add(url):
            raise InputError("Apprise does not understand this address. Give one such as ntfy://TOPIC or mailto://...")
        self.target = "notify-" + hashlib.sha256(url.encode()).hexdigest()[:8]
        self.label = f"The notification service {url.partition('://')[0]}"

    def send(self, message: Message) -> bool:
        return bool(
            self._service.notify(
                title=message.title,
                body=message.body,
                notify_type=apprise.NotifyType.WARNING,
                body_format=apprise.NotifyFormat.TEXT,
            )
        )
