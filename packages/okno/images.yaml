images:
  okno:
    layers:
      - {self: true}
      - {debian: [ca-certificates], include: [usr/share/ca-certificates]}
    env:
      SSL_CERT_DIR: /usr/share/ca-certificates/mozilla
      HOME: /tmp
      # The window keeps this link pointed at the site's time zone.
      TZ: /tmp/localtime
      # Otherwise each thread keeps the 19 MiB that it has once hashed a password in.
      MALLOC_ARENA_MAX: "2"
      MALLOC_MMAP_THRESHOLD_: "262144"
    entrypoint: [internal, window]
