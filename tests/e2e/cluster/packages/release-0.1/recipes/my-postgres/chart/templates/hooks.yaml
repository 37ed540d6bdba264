apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}
spec:
  completions: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: 'app.invalid/app:{{ .Chart.Version }}'}
