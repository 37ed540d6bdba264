apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: okno
  annotations:
    kubepkg.dev/description: Окно 1Ж:Предприятие в браузере, с паролями и ролями
spec:
  version: 0.1.0
  build: 1
  sources:
    manifests: {dir: manifests}
  charts:
    okno: {from: [manifests]}
  package:
    rollback: {safe: true}
    variants:
      - name: default
        components:
          - name: okno
            path: okno
            # It can act as any person, so it lives where only administrators may write.
            install: {namespace: assnetes-people}
