kind: Recipe
metadata: {name: settings}
spec:
  version: 1.0.0
  build: 1
  sources: {files: {dir: manifests}}
  charts:
    settings: {from: [files]}
  package:
    variants:
      - name: default
        components:
          - {name: main, path: settings, install: {namespace: settings, releaseName: settings}}
