health-deleting =
    .en = it is being deleted
    .ru = объект удаляется
health-unobserved =
    .en = its controller has not seen it yet
    .ru = контроллер его ещё не видел
health-unbound =
    .en = it is not bound
    .ru = том ещё не выделен
health-unfinished =
    .en = it has not finished
    .ru = ещё не закончено
health-unready =
    .en = it is not ready
    .ru = ещё не готов
health-unavailable =
    .en = it is not available
    .ru = недоступен
health-failed =
    .en = it failed
    .ru = закончился ошибкой
health-short =
    .en = { $have } of { $want } { $what ->
        [ready] replicas are ready
        [updated] replicas are updated
        [pods-available] pods are available
        [pods-updated] pods are updated
       *[available] replicas are available
    }
    .ru = { $what ->
        [ready] готово реплик
        [updated] обновлено реплик
        [pods-available] доступно подов
        [pods-updated] обновлено подов
       *[available] доступно реплик
    }: { $have } из { $want }
health-old-replicas =
    .en = { $count } old replicas still run
    .ru = ещё работает старых реплик: { $count }
health-overdue =
    .en = it has exceeded its progress deadline: { $lack }
    .ru = срок развёртывания вышел: { $lack }
health-condition =
    .en = { $kind } is { $status }
    .ru = условие { $kind } равно { $status }
health-unscheduled =
    .en = it cannot be scheduled: { $cause }
    .ru = не назначен на узел: { $cause }
container-exit =
    .en = exited with code { $code } ({ $reason })
    .ru = { $reason ->
        [OOMKilled] упал: не хватило памяти (OOMKilled)
       *[other] упал с кодом { $code }, см. «1sctl журнал»
    }
container-last-words =
    .en = { $exit }
    .ru = { $exit }. «{ $words }»
container-clean-exit =
    .en = exited
    .ru = завершается и запускается снова, см. «1sctl журнал»
container-exited =
    .en = container { $name } { $exit }
    .ru = контейнер { $name } { $exit }
container-crash-loop =
    .en = container { $name } is in a crash loop: it { $exit }
    .ru = контейнер { $name } { $exit }
container-no-image =
    .en = container { $name } cannot pull the image { $image }: { $cause }
    .ru = контейнер { $name } не запускается: не удалось получить образ { $image }. «{ $cause }»
container-waiting =
    .en = container { $name }: { $reason }: { $cause }
    .ru = контейнер { $name } не запускается ({ $reason }). «{ $cause }»
cause-pod =
    .en = pod { $name }: { $cause }
    .ru = под { $name }: { $cause }
cause-no-address =
    .en = no load balancer has given it an address; if the cluster has none, use a NodePort or an Ingress
    .ru = балансировщик не выдал адрес; если его в кластере нет, возьмите тип ПортУзла или Проходную
cause-no-operator =
    .en = its operator has not seen it yet; check that the operator runs
    .ru = обработка его ещё не видела; проверьте, запущена ли она
cause-mounted =
    .en = a pod still mounts the volume
    .ru = том ещё подключён к поду
cause-claimed =
    .en = a claim still holds the volume
    .ru = том ещё занят заявкой
cause-finalizers =
    .en = finalizers hold it: { $finalizers }
    .ru = объект держат финализаторы: { $finalizers }
