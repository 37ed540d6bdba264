apiVersion: v1
kind: ServiceAccount
metadata: {name: okno, namespace: assnetes-people}
---
# It checks passwords, and then acts with the token of the person's own account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: okno, namespace: assnetes-people}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list]}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: okno, namespace: assnetes-people}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: okno}
subjects:
  - {kind: ServiceAccount, name: okno, namespace: assnetes-people}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: assnetes-okno}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [assnetes-settings], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: assnetes-okno}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: assnetes-okno}
subjects:
  - {kind: ServiceAccount, name: okno, namespace: assnetes-people}
