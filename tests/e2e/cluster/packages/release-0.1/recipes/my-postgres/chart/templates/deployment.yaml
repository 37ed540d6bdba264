apiVersion: apps/v1
kind: Deployment
metadata: {name: '{{ .Release.Name }}-{{ .Chart.Name }}'}
spec:
  replicas: 1
  selector:
    matchLabels: {app: '{{ .Chart.Name }}'}
  template:
    metadata:
      labels: {app: '{{ .Chart.Name }}', helm.sh/chart: '{{ .Chart.Name }}-{{ .Chart.Version }}'}
      annotations: {checksum: '{{ .Files.Get "files/.htaccess" | sha256sum }}'}
    spec:
      containers:
        - {name: app, image: 'app.invalid/app:{{ .Chart.Version }}'}
