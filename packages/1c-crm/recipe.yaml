apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: 1c-crm
  annotations:
    kubepkg.dev/description: Шаблоны 1С:CRM для заглушки платформы; настоящей конфигурации в них нет
spec:
  version: 0.2.0-rc.1
  build: 1
  sources:
    shablony: {bsl: шаблоны.bsl}
  charts:
    crm: {from: [shablony]}
  package:
    provides: [1c-crm]
    rollback: {safe: true}
    variants:
      - name: default
        requires:
          - {package: 1c-predpriyatie, version: ">=0.2.0-0"}
        components:
          - {name: crm, path: crm, install: {namespace: assnetes-1c}}
