apiVersion: v1
kind: ConfigMap
metadata: {name: random}
data: {value: '{{ randAlphaNum 8 }}'}
