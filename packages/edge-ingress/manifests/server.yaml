apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: assnetes.dev/edge-ingress}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: edge-ingress}
spec:
  # Only one pod can have the port.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: edge-ingress}
  template:
    metadata:
      labels: {app.kubernetes.io/name: edge-ingress}
    spec:
      serviceAccountName: ingress
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/arch: amd64}
      # The addresses of sites are the control plane's, however many workers it has.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-restriction.kubernetes.io/worker-of, operator: DoesNotExist}]
      hostNetwork: true
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ingress
          image: $(image:ingress)
          args: [$(NODE)]
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          # 443 is not listed, so that a pod which has taken it as a hostPort does not keep this one from starting.
          ports:
            - {name: http, containerPort: 80}
          # The container ends with nginx, so nothing needs probing once it has started.
          startupProbe:
            tcpSocket: {host: 127.0.0.1, port: http}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 600
          resources:
            requests: {cpu: 10m, memory: 24Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # To take the ports, and to run and signal the workers as nobody.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE, SETUID, SETGID, CHOWN, KILL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
      volumes:
        # The token reads Secrets, so nginx's workers, which face the network, must not read it.
        - name: account
          projected:
            defaultMode: 256
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        # In memory, so that routes change on a full disk too. No body is stored there.
        - {name: tmp, emptyDir: {medium: Memory}}
