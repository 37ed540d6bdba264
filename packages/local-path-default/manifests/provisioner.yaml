apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: assnetes.dev/local-path
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: provisioner, namespace: local-path-storage}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: local-path-provisioner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: local-path-provisioner}
    spec:
      serviceAccountName: provisioner
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/arch: amd64}
      # A worker that is off must not keep the package from being ready.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: kuberoot.dev/silent, operator: DoesNotExist}]
      tolerations:
        - {operator: Exists}
      containers:
        - name: provisioner
          image: $(image:provisioner)
          args: [$(NODE), /var/lib/local-path]
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # To erase what any user wrote into a released volume.
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE, FOWNER]}
          volumeMounts:
            - {name: volumes, mountPath: /var/lib/local-path}
      volumes:
        - name: volumes
          hostPath: {path: /var/lib/local-path, type: DirectoryOrCreate}
