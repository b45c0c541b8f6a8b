"""A real SMTP server, aiosmtpd, that keeps what it gets."""

import email.policy
import ssl

import aiosmtpd.controller
import aiosmtpd.smtp

from tools.program import PATIENCE_S


class MailServer(aiosmtpd.controller.Controller):
    """On the host's own port 25. With `certificate`, it takes mail only over TLS."""

    def __init__(self, node, certificate=None):
        self.mails, self.logins, tls = [], [], None
        if certificate:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(node.path(certificate))
        super().__init__(self, "127.0.0.1", 25, ready_timeout=PATIENCE_S, server_hostname="mail",
                         tls_context=tls, require_starttls=bool(tls), authenticator=self._log_in)
        node.call(self.start)

    def _log_in(self, _server, _session, _envelope, _mechanism, login):
        self.logins.append(login)
        return aiosmtpd.smtp.AuthResult(success=True)

    async def handle_DATA(self, _server, _session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.strict)
        mail["X-RcptTo"] = ", ".join(envelope.rcpt_tos)
        self.mails.append(mail)
        return "250 OK"

    def close(self):
        self.stop()
