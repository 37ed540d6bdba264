{{- if ne .Release.Namespace "kubepkg-system" }}
{{- fail "install this chart with --namespace kubepkg-system --create-namespace" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: kubepkg-metrics
  labels: {app.kubernetes.io/name: kubepkg}
spec:
  selector: {app.kubernetes.io/name: kubepkg}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if and .Values.monitoring.enabled (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kubepkg
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubepkg}
  endpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kubepkg
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  groups:
    - name: kubepkg
      rules:
        - alert: KubepkgControllerDown
          expr: absent(up{job="kubepkg-metrics"} == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No controller answers, so no package is upgraded or repaired.
        - alert: KubepkgPackageNotReady
          expr: max by (package) (kubepkg_package_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A package is not ready.
            description: Run kubepkg status {{ "{{ $labels.package }}" }} for the cause.
        - alert: KubepkgRepositoryNotRefreshed
          expr: max by (repository) (kubepkg_repository_ready) == 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A repository's index cannot be fetched or is refused.
            description: Run kubepkg repo update {{ "{{ $labels.repository }}" }} for the cause.
{{- end }}
