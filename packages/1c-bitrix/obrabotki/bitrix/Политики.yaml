# Политика получает параметром каждый такой документ удаляемого подразделения, и первый же его держит.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: podrazdelenie-s-sajtami}
spec:
  paramKind: {apiVersion: xn--80ajopdiccfkc.xn--90a0bg/v1, kind: BitrixSite}
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [namespaces]}
  variables:
    - name: title
      expression: string(params.metadata.?annotations[?'xn--80ajopdiccfkc.xn--90a0bg/naimenovanie'].orValue(params.metadata.name))
  validations:
    - expression: 'false'
      reason: Forbidden
      message: В подразделении есть сайты. Сначала удалите их.
      messageExpression: >-
        'В подразделении есть сайт «' + variables.title + '». Сначала удалите сайты; '
        + 'их покажет «1sctl получить сайты -n ' + string(oldObject.metadata.name) + '».'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: podrazdelenie-s-sajtami}
spec:
  policyName: podrazdelenie-s-sajtami
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
