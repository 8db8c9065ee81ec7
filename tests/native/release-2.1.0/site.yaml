filters:
  lab:
    type: x509.tbs.subject
    pattern: "CN=*,O=b"
  serial:
    type: x509.tbs.serialNumber
    pattern: "00:AB"
  recent:
    type: x509.tbs.validity.notBefore
    pattern: "2026-06-01 00:00:00"
  signs:
    type: x509.extension.keyUsage
    purpose:
      - digitalSignature
tags:
  staff:
    filter:
      - lab
      - serial
      - not recent
  signer:
    filter: [signs]
