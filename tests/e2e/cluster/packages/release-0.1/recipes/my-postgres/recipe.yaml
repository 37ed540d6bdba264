kind: Recipe
metadata: {name: my-postgres}
spec:
  version: 1.4.0
  build: 1
  sources: {files: {dir: chart}}
  charts:
    my-postgres: {from: [files]}
  package:
    crds: [databases.example.org]
    variants:
      - name: default
        requires: [{package: settings}]
        components:
          - {name: main, path: my-postgres, install: {namespace: db, releaseName: db}}
