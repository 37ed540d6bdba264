# Держит запрет, пока под обработок не работает: обработка записывает запреты в состояние календаря наперёд.
# Политика действует и при работающем поде, поэтому не должна быть строже проверки из модуля.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: proizvodstvennyj-kalendar}
spec:
  # В первые секунды после запуска сервер API ещё не знает вида параметра. С Fail он отказывал бы всем, и узел не поднялся бы.
  failurePolicy: Ignore
  paramKind: {apiVersion: xn--80ajopdiccfkc.xn--90a0bg/v1, kind: ProductionCalendar}
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubepkg-system, assnetes-system]}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [cronjobs]}
      - {apiGroups: [xn--80ajopdiccfkc.xn--90a0bg], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [bitrixsites, configurationupdates]}
  matchConditions:
    - name: rollout
      expression: >-
        !has(object.metadata.ownerReferences) && (request.operation == 'CREATE' || object.spec != oldObject.spec)
        && !('ОкноРабот' in object.spec && object.spec['ОкноРабот'] != '')
    # Записка такого объекта может лежать на его пакете, а пакетов политика не видит.
    - name: not-purchased
      expression: object.metadata.?managedFields.orValue([]).all(entry, entry.manager != 'kubepkg')
    - name: calendar-is-posted
      expression: params.status.observedGeneration == params.metadata.generation && 'Запреты' in params.status
  variables:
    # Часов у выражений нет, но сервер уже отметил в объекте время этой записи.
    - name: now
      expression: >-
        ([object.metadata.creationTimestamp] + object.metadata.?managedFields.orValue([]).filter(entry, has(entry.time)).map(entry, entry.time))
        .map(text, timestamp(text)).max()
    - name: bans
      expression: params.status['Запреты'].filter(ban, timestamp(ban['Начало']) <= variables.now && variables.now < timestamp(ban['Конец']))
    - name: noteKey
      expression: "'xn--80ajopdiccfkc.xn--90a0bg/sluzhebnaya-zapiska'"
    - name: ownNote
      expression: string(object.metadata.?annotations[?variables.noteKey].orValue(''))
    - name: commonNote
      expression: >-
        has(namespaceObject.metadata.annotations) && variables.noteKey in namespaceObject.metadata.annotations
        ? namespaceObject.metadata.annotations[variables.noteKey] : ''
  validations:
    - expression: size(variables.bans) == 0 || (variables.ownNote + variables.commonNote).trim() != ''
      reason: Forbidden
      message: Выкатки запрещены производственным календарём.
      messageExpression: >-
        string(variables.bans[0]['Причина']) + '. Выкатки запрещены производственным календарём. Если очень надо — служебная записка: '
        + 'аннотация «оркестратор.бух/служебная-записка» с обоснованием на объекте или на его подразделении.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: proizvodstvennyj-kalendar}
spec:
  policyName: proizvodstvennyj-kalendar
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
