# What RBAC cannot say of the roles. Each policy gets a binding that denies.
#
# A person may leave out any of their groups, so a policy matches every group that gives the right.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assnetes-author}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [xn--80ajopdiccfkc.xn--90a0bg], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: ['*'], scope: Namespaced}
  matchConditions:
    - {name: people, expression: "request.userInfo.groups.exists(name, name.startsWith('assnetes:'))"}
  variables:
    - name: author
      expression: string(object.metadata.?annotations[?'xn--80ajopdiccfkc.xn--90a0bg/avtor'].orValue(''))
  validations:
    # The operator's webhook writes the author, and admits silently while it is down.
    - expression: >-
        request.operation == 'UPDATE' && object.?spec == oldObject.?spec
        ? variables.author == string(oldObject.metadata.?annotations[?'xn--80ajopdiccfkc.xn--90a0bg/avtor'].orValue(''))
        : variables.author == request.userInfo.username
        || (variables.author == '' && 'assnetes:administrator' in request.userInfo.groups)
      reason: Forbidden
      message: >-
        Автора документа записывает его обработка, а она сейчас не отвечает. Повторите через минуту; если не поможет,
        пусть администратор посмотрит «1sctl остатки».
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assnetes-chief-accountant}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [namespaces]}
  matchConditions:
    - {name: role, expression: "'assnetes:chief-accountant' in request.userInfo.groups"}
  variables:
    - name: free
      expression: >-
        ['data-zapreta', 'naimenovanie'].map(name, 'xn--80ajopdiccfkc.xn--90a0bg/' + name)
        + ['kubectl.kubernetes.io/last-applied-configuration']
    - {name: new, expression: "object.metadata.?annotations.orValue({})"}
    - {name: old, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: >-
        ['labels', 'finalizers', 'ownerReferences'].all(part, object.metadata[?part] == oldObject.metadata[?part])
        && variables.new.all(key, key in variables.free || (key in variables.old && variables.new[key] == variables.old[key]))
        && variables.old.all(key, key in variables.free || key in variables.new)
      reason: Forbidden
      message: Главбух меняет в подразделении только дату запрета. С остальным обратитесь к администратору.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assnetes-base-operator-fields}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [xn--80ajopdiccfkc.xn--90a0bg], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: ['*']}
  matchConditions:
    - {name: role, expression: "request.userInfo.groups.exists(name, name.startsWith('assnetes:base-operator'))"}
  variables:
    - {name: new, expression: "object.?spec.orValue({})"}
    - {name: old, expression: "request.operation == 'UPDATE' ? oldObject.?spec.orValue({}) : {}"}
  validations:
    # The named Secret goes to a job, and its user's name into messages.
    - expression: >-
        variables.new[?'Администратор'] == variables.old[?'Администратор']
        || string(variables.new[?'Администратор'].orValue(''))
        .matches('(?i)^$|^(вход от|vhod-ot)[- 0-9]+$|[- ](administrator|администратор)$')
      reason: Forbidden
      message: >-
        Поле Администратор: оператор баз может назвать только секрет, который завела команда «1sctl база» или имя которого
        кончается на «-администратор». Попросите администратора сообщить узлу, под каким именем входить в базу.
    # A platform's image runs beside the database's password.
    - expression: >-
        request.resource.resource != 'platforms'
        || (request.operation == 'CREATE' && variables.new['Заглушка'] == true && variables.new.all(field, field in ['Версия', 'Заглушка']))
      reason: Forbidden
      message: Оператор баз может завести только поставку-заглушку. Настоящую платформу подключает администратор.
    # A job would fetch it from inside the cluster, with the site's proxy.
    - expression: >-
        ['Шаблон', 'Файл'].all(part, !variables.new[?part][?'URL'].hasValue()
        || variables.new[?part][?'URL'] == variables.old[?part][?'URL'])
      reason: Forbidden
      message: >-
        Поле URL: оператор баз не скачивает файлы по адресу. Положите файл командой «1sctl загрузить» и укажите ИмяФайла.
---
# The variable «scripts» is added from the code that runs them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assnetes-base-operator-exec}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}
  matchConditions:
    - {name: role, expression: "request.userInfo.groups.exists(name, name.startsWith('assnetes:base-operator'))"}
  validations:
    # An argument with no slash cannot name a file outside the volume.
    - expression: >-
        object.?container.orValue('') == 'ragent' && size(object.command) >= 4
        && object.command[0] == 'sh' && object.command[1] == '-ec' && object.command[2] in variables.scripts
        && size(object.command.filter(word, word.contains('/'))) == 1
      reason: Forbidden
      message: >-
        Оператор баз не выполняет команд в подах, а только загружает и скачивает файлы. Если отказано в этом, у вас другая версия
        1sctl: пусть администратор выполнит такой же версией «1sctl пользователь обновить-роли».
