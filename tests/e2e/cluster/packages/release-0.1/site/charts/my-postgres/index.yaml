apiVersion: v1
entries:
  my-postgres:
  - apiVersion: v2
    digest: c1a8820a40e24bce663aeaf803f5c5949a0b80fdfda2a98f275c98355e9ca9cc
    name: my-postgres
    urls:
    - my-postgres-1.4.0-1.tgz
    version: 1.4.0-1
