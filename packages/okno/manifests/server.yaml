# The package edge-ingress leads the node's port 8383 here. Another cluster needs an Ingress.
apiVersion: v1
kind: Service
metadata: {name: okno, namespace: assnetes-people}
spec:
  selector: {app.kubernetes.io/name: okno}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: okno, namespace: assnetes-people}
spec:
  # Sessions and running commands are in its memory, so there is only ever one.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: okno}
  template:
    metadata:
      labels: {app.kubernetes.io/name: okno}
    spec:
      serviceAccountName: okno
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/arch: amd64}
      # It administers the node that it runs on.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-restriction.kubernetes.io/worker-of, operator: DoesNotExist}]
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: okno
          image: $(image:okno)
          args: [$(HOST)]
          env:
            - name: HOST
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          ports:
            - {name: http, containerPort: 8383}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          resources:
            requests: {cpu: 5m, memory: 24Mi}
            limits: {memory: 768Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
