# Политика получает параметром каждый такой документ удаляемого подразделения, и первый же его держит.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: podrazdelenie-s-bazami}
spec:
  paramKind: {apiVersion: xn--80ajopdiccfkc.xn--90a0bg/v1, kind: Infobase}
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [namespaces]}
  variables:
    - name: title
      expression: string(params.metadata.?annotations[?'xn--80ajopdiccfkc.xn--90a0bg/naimenovanie'].orValue(params.metadata.name))
  validations:
    - expression: 'false'
      reason: Forbidden
      message: В подразделении есть информационные базы. Сначала удалите их.
      messageExpression: >-
        'В подразделении есть информационная база «' + variables.title + '». Сначала удалите информационные базы; '
        + 'их покажет «1sctl получить иб -n ' + string(oldObject.metadata.name) + '».'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: podrazdelenie-s-bazami}
spec:
  policyName: podrazdelenie-s-bazami
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
