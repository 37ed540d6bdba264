apiVersion: v1
kind: ConfigMap
metadata: {name: cache}
data: {value: '{{ .Template.Name }}'}
