images:
  obrabotchik:
    layers:
      - {self: true}
      - {debian: [ca-certificates], include: [usr/share/ca-certificates]}
      - {dir: obrabotki, to: /obrabotki}
    env: {SSL_CERT_DIR: /usr/share/ca-certificates/mozilla}
