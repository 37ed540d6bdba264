apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: 1c-buhgalteriya
  annotations:
    kubepkg.dev/description: Шаблоны 1С:Бухгалтерии для заглушки платформы; настоящей конфигурации в них нет
spec:
  version: 0.2.0-rc.1
  build: 1
  sources:
    shablony: {bsl: шаблоны.bsl}
  charts:
    buhgalteriya: {from: [shablony]}
  package:
    provides: [1c-buhgalteriya]
    rollback: {safe: true}
    variants:
      - name: default
        requires:
          - {package: 1c-predpriyatie, version: ">=0.2.0-0"}
        components:
          - {name: buhgalteriya, path: buhgalteriya, install: {namespace: assnetes-1c}}
