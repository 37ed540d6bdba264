apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: kuberoot-edge
  annotations:
    kubepkg.dev/description: Всё, что нужно одиночному узлу, то есть DNS, тома и проходная
spec:
  version: 0.2.0
  build: 1
  package:
    variants:
      - name: default
        requires:
          - {package: coredns, version: "~1.8"}
          - {package: edge-ingress, version: "~1.0"}
          - {package: local-path-default, version: "~1.0"}
