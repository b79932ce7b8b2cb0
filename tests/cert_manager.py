"""A stand-in for cert-manager: it signs what Certificates ask for, through the Issuers that they name."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from e2e.sandbox.processes import CommandError
from raycontroller.kube.objects import format_time

PEM = serialization.Encoding.PEM
_PURPOSES = {"server auth": ExtendedKeyUsageOID.SERVER_AUTH, "client auth": ExtendedKeyUsageOID.CLIENT_AUTH}


@contextmanager
def issuing(cluster):
    """Issues certificates in every namespace, for the length of the block."""
    done = threading.Event()
    asking = ("get", "certificates", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.namespace}")

    def issue():
        while not done.wait(1):
            for namespace in set(cluster.kubectl(*asking).split()):
                # An Issuer may be yet to come, or a Certificate just gone.
                with suppress(KeyError, CommandError):
                    issue_pending(cluster, namespace)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(issue)
        try:
            yield
        finally:
            done.set()
        running.result()


def issue_pending(cluster, namespace):
    """Issues each Certificate whose status is behind its spec."""

    def kubectl(*arguments, **options):
        return cluster.kubectl("--namespace", namespace, *arguments, **options)

    items = json.loads(kubectl("get", "issuers,certificates,secrets", "-o", "json"))["items"]
    found = {(each["kind"], each["metadata"]["name"]): each for each in items}
    certificates = [each for each in items if each["kind"] == "Certificate" and not _is_issued(each)]
    for certificate in sorted(certificates, key=lambda each: not each["spec"].get("isCA")):
        spec, metadata = certificate["spec"], certificate["metadata"]
        issuer = found["Issuer", spec["issuerRef"]["name"]]["spec"]
        authority = None if "selfSigned" in issuer else found["Secret", issuer["ca"]["secretName"]]["data"]
        data, expires = _sign(spec, authority)
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": spec["secretName"]}}
        found["Secret", spec["secretName"]] = secret = secret | {"type": "kubernetes.io/tls", "data": data}
        kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", input=json.dumps(secret))
        status = {
            "conditions": [{"type": "Ready", "status": "True", "observedGeneration": metadata["generation"]}],
            "notAfter": format_time(expires),
            "revision": certificate.get("status", {}).get("revision", 0) + 1,
        }
        patch = ("--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))
        kubectl("patch", "certificate", metadata["name"], *patch)


def _is_issued(certificate):
    conditions = certificate.get("status", {}).get("conditions", ())
    return any(each.get("observedGeneration") == certificate["metadata"]["generation"] for each in conditions)


def _sign(spec, authority):
    """`authority` is the data of a Secret, or None for a certificate that signs itself."""
    key = signer = rsa.generate_private_key(65537, 2048)
    names = [x509.NameAttribute(NameOID.COMMON_NAME, spec["commonName"])] if "commonName" in spec else []
    subject, parent = x509.Name(names), None
    if authority:
        signer = serialization.load_pem_private_key(
            base64.b64decode(authority["tls.key"]), None, unsafe_skip_rsa_key_validation=True
        )
        parent = x509.load_pem_x509_certificate(base64.b64decode(authority["tls.crt"]))
    now = datetime.now(UTC)
    expires = now + timedelta(hours=int(spec["duration"].partition("h")[0]))
    builder = x509.CertificateBuilder(
        parent.subject if parent else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now,
        expires,
    ).add_extension(x509.BasicConstraints(spec.get("isCA", False), None), critical=True)
    alternatives = [
        *map(x509.DNSName, spec.get("dnsNames", ())),
        *(x509.IPAddress(ip_address(each)) for each in spec.get("ipAddresses", ())),
    ]
    if alternatives:
        builder = builder.add_extension(x509.SubjectAlternativeName(alternatives), critical=not names)
    if purposes := [_PURPOSES[usage] for usage in spec.get("usages", ()) if usage in _PURPOSES]:
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
    signed = builder.sign(signer, hashes.SHA256())
    files = {
        "tls.crt": signed.public_bytes(PEM),
        "tls.key": key.private_bytes(
            PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ),
        "ca.crt": (parent or signed).public_bytes(PEM),
    }
    return {name: base64.b64encode(content).decode() for name, content in files.items()}, expires
