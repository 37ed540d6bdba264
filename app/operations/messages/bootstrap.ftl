bootstrap-not-administrator =
    .en = only a cluster's administrator can do this; use a kubeconfig with the role cluster-admin
    .ru = это может только администратор кластера; возьмите kubeconfig с ролью cluster-admin
bootstrap-newer =
    .en = the cluster's controller is version { $version }, newer than this program; update kubepkg
    .ru = в кластере контроллер версии { $version }, новее этой программы; обновите 1sctl
bootstrap-no-image =
    .en = the controller needs an image. Either give a registry that the nodes can pull from,
        and the image and the price list are put there:
          kubepkg bootstrap --registry registry.example/team
        or name an image and price lists that exist:
          kubepkg bootstrap --image IMAGE --price-list URL --key FILE
        To run the controller on this machine instead, pass --no-controller, then run `kubepkg operator`.
    .ru = контроллеру нужен образ. Либо укажите реестр, доступный узлам,
        и туда лягут образ и прайс-лист:
          1sctl ввод-начальных-остатков --реестр registry.example/buh
        либо назовите готовые образ и прайс-листы:
          1sctl ввод-начальных-остатков --образ ОБРАЗ --прайс-лист АДРЕС --ключ ФАЙЛ
        Посмотреть всё без своего кластера: 1sctl демо
bootstrap-no-node =
    .en = the controller needs a linux/amd64 node, and the cluster has { $count ->
        [0] no nodes
       *[other] { $found }
    }; add one, or pass --no-controller and run `kubepkg operator` elsewhere
    .ru = контроллеру нужен узел linux/amd64, а в кластере { $count ->
        [0] узлов нет
       *[other] { $found }
    }; добавьте такой узел или укажите --без-контроллера и запустите «1sctl пакеты оператор» на другой машине
bootstrap-no-default-storage =
    .en = there is no default StorageClass, so volumes will wait; the package local-path-default has one
    .ru = нет класса хранения по умолчанию, и тома будут ждать; он есть в пакете local-path-default
bootstrap-appliance =
    .en = the appliance's own
    .ru = встроенный в образ узла
bootstrap-foreign =
    .en = the cluster already has a controller ({ $controller }), so no second is installed
    .ru = В кластере уже есть контроллер ({ $controller }), второй не ставится
bootstrap-not-ours =
    .en = bootstrap did not install this controller ({ $controller }); stop it the way it was started
    .ru = этот контроллер ({ $controller }) ставили не мы; остановите его так же, как запускали
bootstrap-no-pod =
    .en = the controller's options are for the pod that bootstrap installs, and it installs none here; pass them to `kubepkg operator`
    .ru = параметры контроллера нужны поду, который ставит эта команда, а здесь она его не ставит; укажите их в «1sctl пакеты оператор»
bootstrap-unpaired-keys =
    .en = give one --key for each --price-list, in the same order
    .ru = к каждому --прайс-лист нужен свой --ключ, в том же порядке
bootstrap-not-served =
    .en = the controller cannot read the folder { $folder }; serve it over HTTP, or publish to a registry
    .ru = папку { $folder } контроллер не прочтёт; раздайте её по HTTP или опубликуйте в реестр
bootstrap-another-key =
    .en = the cluster's subscription { $name } trusts another key than { $file }, so nothing was changed. Bring the key that it was set up with, or, to trust this one instead, run `kubepkg repo remove { $name }` and choose a new registry path
    .ru = подписка { $name } в кластере доверяет не ключу { $file }, поэтому ничего не изменено. Принесите ключ, с которым её заводили, или, чтобы довериться этому, выполните «1sctl пакеты поставщики удалить { $name }» и выберите новый путь в реестре
bootstrap-no-password =
    .en = nodes cannot pull with the identity token for { $host }; log in there with a user and a password
    .ru = с маркером входа в { $host } узлы образ не получат; войдите туда по имени и паролю
bootstrap-no-pull-login =
    .en = packages do not get your login for { $host }; if the nodes cannot pull there without one, pass --pull-config FILE with a login that only pulls
    .ru = ваш пароль к { $host } пакетам не передаётся; если без пароля узлы образов не получат, укажите --пароли-загрузки ФАЙЛ с учётной записью только для чтения
bootstrap-shared-login =
    .en = packages pull from { $host } as { $user }, as you do; if that login can push, replace it with --pull-config FILE
    .ru = пакеты входят в { $host } под именем { $user }, как и вы; если у него есть право записи, замените его через --пароли-загрузки ФАЙЛ
bootstrap-empty-pull-config =
    .en = { $file } holds no login; write it as { $example }
    .ru = в { $file } нет ни одного пароля; запишите его так: { $example }
bootstrap-pushing =
    .en = building and pushing { $image }
    .ru = Собирается и отправляется образ { $image }
bootstrap-publishing =
    .en = publishing the price list to oci://{ $registry }
    .ru = Публикуется прайс-лист в oci://{ $registry }
bootstrap-left-out =
    .en = { $package } is left out: { $cause }
    .ru = пакет { $package } недоступен, обойдёмся без него: { $cause }
bootstrap-installing =
    .en = installing the controller for { $group }
    .ru = Ставится контроллер для { $group }
bootstrap-subscribing =
    .en = subscribing to { $url } as { $name }
    .ru = Оформляется подписка { $name } на { $url }
bootstrap-waiting =
    .en = waiting: { $cause }
    .ru = Ожидание: { $cause }
