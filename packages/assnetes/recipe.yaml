apiVersion: kubepkg.dev/v1alpha1
kind: Recipe
metadata:
  name: assnetes
  annotations:
    kubepkg.dev/description: Все продукты прайс-листа
spec:
  version: 0.1.0
  build: 1
  package:
    variants:
      - name: default
        requires:
          - {package: 1c-bitrix, version: ">=0.2.0-rc.1 <0.3.0-0"}
          - {package: assnetes-obrabotki, version: "~0.1"}
          - {package: 1c-predpriyatie, version: ">=0.2.0-rc.1"}
          - {package: 1c-buhgalteriya, version: ">=0.2.0-rc.1"}
          - {package: 1c-upravlenie-torgovlej, version: ">=0.2.0-rc.1"}
          - {package: 1c-crm, version: ">=0.2.0-rc.1"}
