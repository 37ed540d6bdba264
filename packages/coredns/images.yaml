images:
  coredns:
    layers:
      - {conda: coredns, include: [bin/coredns], to: /usr}
    entrypoint: [/usr/bin/coredns]
    user: "65534:65534"
