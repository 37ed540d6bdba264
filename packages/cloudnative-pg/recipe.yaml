apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: cloudnative-pg
  annotations:
    kubepkg.dev/description: Оператор PostgreSQL CloudNativePG
    kubepkg.dev/home: https://cloudnative-pg.io
spec:
  version: 1.30.0
  build: 1
  sources:
    release:
      url: https://raw.githubusercontent.com/cloudnative-pg/cloudnative-pg/release-1.30/releases/cnpg-1.30.0.yaml
      sha256: f8bede43fe4ee0d478c2355b204a36876b2ae4faac60f2a9452280b293da3b88
  charts:
    cloudnative-pg:
      from: [release]
      crdsDir: true
      patches:
        # With `Always`, a node that has the image but no network could not start the operator.
        - kind: Deployment
          name: cnpg-controller-manager
          ops:
            - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: IfNotPresent}
  package:
    provides: ["api:postgresql.cnpg.io/v1"]
    crds:
      - backups.postgresql.cnpg.io
      - clusterimagecatalogs.postgresql.cnpg.io
      - clusters.postgresql.cnpg.io
      - databaseroles.postgresql.cnpg.io
      - databases.postgresql.cnpg.io
      - failoverquorums.postgresql.cnpg.io
      - imagecatalogs.postgresql.cnpg.io
      - poolers.postgresql.cnpg.io
      - publications.postgresql.cnpg.io
      - scheduledbackups.postgresql.cnpg.io
      - subscriptions.postgresql.cnpg.io
    images:
      - ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0
      # The operator starts this one for a Cluster that names no other.
      - ghcr.io/cloudnative-pg/postgresql:18.4-system-trixie
    rollback: {safe: false}
    variants:
      - name: default
        components:
          - name: cloudnative-pg
            path: cloudnative-pg
            install: {namespace: cnpg-system, upgradeCRDs: CreateReplace}
