# Lets the group `team` manage the Package `team-web`, and read no other. Whatever it creates must
# be applied as the service account team/deployer, so it can do only what that account may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: package-tenant
rules:
  - apiGroups: [kubepkg.dev]
    resources: [packages]
    verbs: [create]
  - apiGroups: [kubepkg.dev]
    resources: [packages]
    resourceNames: [team-web]
    verbs: [get, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: package-tenant-team
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: package-tenant}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: team}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: package-tenant-team
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [kubepkg.dev]
        apiVersions: ["*"]
        resources: [packages]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: team
      expression: "'team' in request.userInfo.groups"
  validations:
    - message: a Package of the team is named team-… and has the service account team/deployer
      expression: >-
        [object, oldObject].all(one, one == null || one.metadata.name.startsWith('team-')
        && has(one.spec) && has(one.spec.serviceAccount)
        && one.spec.serviceAccount.namespace == 'team' && one.spec.serviceAccount.name == 'deployer')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: package-tenant-team
spec:
  policyName: package-tenant-team
  validationActions: [Deny]
