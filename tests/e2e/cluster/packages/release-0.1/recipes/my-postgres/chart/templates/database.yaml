apiVersion: example.org/v1
kind: Database
metadata: {name: '{{ .Release.Name }}-{{ .Chart.Name }}'}
spec: {size: {{ .Values.size }}}
