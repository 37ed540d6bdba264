apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: coredns
  annotations:
    kubepkg.dev/description: DNS кластера, на адресе 10.201.0.10
    kubepkg.dev/home: https://coredns.io
spec:
  version: 1.8.4
  build: 1
  sources:
    manifests: {dir: manifests}
  charts:
    coredns: {from: [manifests]}
  package:
    provides: [cluster-dns]
    rollback: {safe: true}
    variants:
      - name: default
        components:
          - name: coredns
            path: coredns
            install: {namespace: kube-system}
