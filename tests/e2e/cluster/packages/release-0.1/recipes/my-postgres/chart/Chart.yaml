apiVersion: v2
name: pg
version: 1.4.0
appVersion: 17
dependencies:
  - {name: cache, version: 1.0.0}
