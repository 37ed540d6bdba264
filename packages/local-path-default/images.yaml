images:
  provisioner:
    layers:
      - {self: true}
    entrypoint: [internal, volumes]
