apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: kuberoot-assnetes
  annotations:
    kubepkg.dev/description: То, что образ Assnetes закупает при первой загрузке
spec:
  version: 0.1.0
  build: 1
  package:
    variants:
      - name: default
        requires:
          - {package: kuberoot-edge, version: "~0.2"}
          - {package: assnetes, version: "~0.1"}
          - {package: okno, version: "~0.1"}
