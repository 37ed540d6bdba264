# Container images that the node has without buying them, as `node.invalid/NAME`.
images:
  # Something to run while there is no network: `kubectl run -it try --image=node.invalid/busybox`.
  busybox:
    layers:
      - {debian: [busybox-static], include: [usr/bin/busybox]}
      - links: {/bin/sh: /usr/bin/busybox}
    entrypoint: [/usr/bin/busybox]
    cmd: [sh]
