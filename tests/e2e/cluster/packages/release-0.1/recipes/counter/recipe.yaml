kind: Recipe
metadata: {name: counter}
spec:
  version: 1.0.0
  build: 1
  sources: {files: {dir: chart}}
  charts:
    counter: {from: [files]}
  package:
    variants:
      - name: default
        components:
          - {name: main, path: counter, install: {namespace: counter, releaseName: counter}}
