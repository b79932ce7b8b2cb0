"""The serving certificate, followed as the kubelet replaces its files."""

import ssl
from pathlib import Path

import structlog

from raycontroller.kube import metrics
from raycontroller.runtime.preflight import StartupError

log = structlog.get_logger(logger_name="certificate")

CERTIFICATE_SECONDS = 1.0
"""How often to look at the files."""


class BadCertificate(StartupError):
    """Ends the process at start-up. Later, `refresh_or_keep` only logs it."""


class Certificate:
    """Reads `tls.crt` and `tls.key`, the keys of a Secret of type kubernetes.io/tls."""

    def __init__(self, directory: Path) -> None:
        self._files = (directory / "tls.crt", directory / "tls.key")
        self._seen: object = None
        self._current: ssl.SSLContext | None = None
        self.context: ssl.SSLContext | None = None
        """For a listener; it gives each handshake the newest certificate. None until there is one."""

    def refresh(self) -> None:
        """Raises BadCertificate once for each change that is for the worse, and keeps the last good pair."""
        try:
            contents: object = tuple(map(_read_if_there, self._files))
        except OSError as error:
            contents = error.errno
        seen, self._seen = self._seen, contents
        if contents == seen or (contents == (None, None) and self.context is None):
            return
        metrics.CERTIFICATE_READS.inc()
        loaded = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            loaded.load_cert_chain(*self._files, password="")
        except OSError as error:
            metrics.CERTIFICATE_ERRORS.inc()
            cause = (
                "they are not a certificate and its key"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise BadCertificate(f"cannot use {self._files[0]} and {self._files[1].name}: {cause}") from None
        self._current = loaded
        if self.context is None:
            self.context, loaded.sni_callback = loaded, self._choose
        log.info("Loaded the certificate", file=self._files[0])

    def refresh_or_keep(self) -> None:
        try:
            self.refresh()
        except BadCertificate as error:
            log.error("Keeping the certificate in use, if any", error=str(error))

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        # OpenSSL calls this for a client that sends no name too.
        assert self._current
        connection.context = self._current


def _read_if_there(file: Path) -> bytes | None:
    # `exists` also denies a file in a folder that we may not enter, and that must not mean plain HTTP.
    try:
        return file.read_bytes()
    except FileNotFoundError, NotADirectoryError:
        return None
