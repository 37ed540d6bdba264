dry-run =
    .en = a dry run: nothing was changed
    .ru = Пробный запуск: ничего не изменено
bootstrap-no-controller =
    .en = The kinds of { $group } are installed. Run the controller with:
        {"  "}kubepkg operator
    .ru = Виды { $group } установлены. Запустите контроллер:
        {"  "}1sctl пакеты оператор
bootstrap-no-subscriptions =
    .en = The package manager runs. Subscribe to a price list with:
        {"  "}kubepkg repo add NAME URL --public-key FILE
    .ru = Пакетный менеджер работает. Подпишитесь на прайс-лист:
        {"  "}1sctl ввод-начальных-остатков --прайс-лист АДРЕС --ключ ФАЙЛ
bootstrap-ready =
    .en = The package manager runs. Next:
        {"  "}kubepkg search
        {"  "}kubepkg install PACKAGE
    .ru = Начальные остатки введены. Дальше:
        {"  "}1sctl прайс
        {"  "}1sctl закупить ПАКЕТ
bootstrap-to-be-purged =
    .en = These are erased for good, and the workloads stay:
        {"  "}Packages, with their values and history: { $packages }
        {"  "}subscriptions, with their keys: { $repositories }
        {"  "}the namespace kubepkg-system with all that is in it, such as logins and Secrets with values
    .ru = Приложения останутся, а безвозвратно стираются:
        {"  "}пакеты со значениями и историей: { $packages }
        {"  "}подписки с ключами: { $repositories }
        {"  "}подразделение kubepkg-system со всем содержимым, включая пароли и секреты со значениями
bootstrap-nothing-to-remove =
    .en = The cluster has no package manager.
    .ru = В кластере нет пакетного менеджера.
bootstrap-removed =
    .en = The controller is removed. Workloads and records stay, and bootstrap takes them up again.
    .ru = Контроллер снят. Приложения и учёт остались; ввод начальных остатков подхватит их снова.
bootstrap-purged =
    .en = The package manager is removed. Workloads stay; `helm list -A` shows those that Helm can take over.
    .ru = Пакетный менеджер снят. Приложения остались; какие из них примет Helm, покажет «helm list -A».
operator-built-in =
    .en = this cluster is an appliance, whose node already runs the controller; just use the other commands
    .ru = в этом кластере контроллер встроен в образ узла и уже работает; просто пользуйтесь остальными командами
