# What a hub needs on a member: rights on Packages and Repositories, and a token that has them.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hub, namespace: kubepkg-system}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: hub
  namespace: kubepkg-system
  annotations: {kubernetes.io/service-account.name: hub}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kubepkg-hub}
rules:
  - apiGroups: [kubepkg.dev]
    resources: [packages, repositories]
    verbs: [list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kubepkg-hub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubepkg-hub}
subjects:
  - {kind: ServiceAccount, name: hub, namespace: kubepkg-system}
