apiVersion: v1
kind: ConfigMap
metadata: {name: count}
data: {value: '{{ .Values.count }}'}
