apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: local-path-default
  annotations:
    kubepkg.dev/description: Класс хранения по умолчанию, тома в папках на узле
spec:
  version: 1.0.1
  build: 1
  sources:
    manifests: {dir: manifests}
  charts:
    local-path: {from: [manifests]}
  package:
    provides: [default-storage-class]
    rollback: {safe: true}
    variants:
      - name: default
        components:
          - name: local-path
            path: local-path
            # The provisioner mounts a folder of the node.
            install: {namespace: local-path-storage, privileged: true}
