repo-keys =
    .en = { $private } signs: keep it secret
        { $public } verifies: give it to subscribers
    .ru = { $private } подписывает: храните его в тайне
        { $public } проверяет подпись: передайте его покупателям
repo-index-unsigned =
    .en = no key was given; sign it with `kubepkg trust sign { $file } --key FILE.key`
    .ru = ключ не указан; подпишите прайс-лист: 1sctl пакеты доверие подписать { $file } --ключ ФАЙЛ.key
repo-indexed =
    .en = wrote { $file } (packages: { $packages }, versions: { $versions })
    .ru = Записан { $file } (пакетов: { $packages }, версий: { $versions })

publish-header =
    .en = NAME VERSION BUILD STATE
    .ru = НОМЕНКЛАТУРА ВЕРСИЯ СБОРКА СОСТОЯНИЕ
publish-added =
    .en = published
    .ru = опубликован
publish-unchanged =
    .en = unchanged
    .ru = без изменений
publish-expires =
    .en = The index is valid until { $date }.
    .ru = Цены действительны до { $date }
publish-done =
    .en = Subscribe with: kubepkg repo add NAME { $address } --public-key FILE.pub
    .ru = Прайс-лист подписан: { $address }
publish-done-with-key =
    .en = Subscribe with: kubepkg repo add NAME { $address } --public-key { $key }
    .ru = Прайс-лист подписан: { $address }
        Открытый ключ для покупателей: { $key }
yank-no-version =
    .en = name the version too, as in demo@1.2.3
    .ru = назовите и версию, например demo@1.2.3
yank-done =
    .en = { $package } { $version } build { $build } is { $undo ->
        [true] offered again
       *[false] withdrawn
    }
    .ru = «{ $package }» { $version }, сборка { $build }, { $undo ->
        [true] снова предлагается
       *[false] отозван
    }

init-done =
    .en = A failed upgrade to this version is undone only if you set `rollback.safe: true` there.
        Look it over, then run: kubepkg publish { $folder } --to site
    .ru = Неудачное обновление до этой версии сторнируется само, только если указать там «rollback.safe: true».
        Просмотрите рецепт и выполните: 1sctl опубликовать { $folder } --куда site
validate-valid =
    .en = { $name } { $version } is valid (objects: { $objects }, CRDs: { $crds })
    .ru = ✓ «{ $name }» { $version } прошёл проверку (объектов: { $objects }, CRD: { $crds })

root-written =
    .en = { $file } is root version { $version }, valid until { $date }
    .ru = { $file } — корень доверия версии { $version }, действует до { $date }
root-to-sign =
    .en = Have { $version ->
        [1] its root keys
       *[other] the root keys of both this version and the one before
    } sign it: kubepkg trust sign { $file } --key FILE.key
    .ru = Подпишите его { $version ->
        [1] корневыми ключами
       *[other] корневыми ключами и этой версии, и предыдущей
    }: 1sctl пакеты доверие подписать { $file } --ключ ФАЙЛ.key

bundle-header =
    .en = NAME VERSION BUILD REPOSITORY IMAGES
    .ru = НАИМЕНОВАНИЕ ВЕРСИЯ СБОРКА ПОСТАВЩИК ОБРАЗОВ
bundle-written =
    .en = Wrote { $file } ({ $size }).
    .ru = Записан { $file } ({ $size }).
bundle-imported =
    .en = Run the package manager with --mirror oci://{ $mirror }, and subscribe with the same keys:
    .ru = Запустите пакетный менеджер с --зеркало oci://{ $mirror } и подпишитесь с теми же ключами:
bundle-subscribe =
    .en = {"  "}kubepkg repo add { $name } { $url }
    .ru = {"  "}1sctl пакеты поставщики добавить { $name } { $url }

match-metadata =
    .en = the part after `+` is ignored when versions are matched
    .ru = часть после «+» при сверке версий не учитывается
match-prerelease =
    .en = { $version } is a prerelease, which { $constraint } does not take; to take it, write { $wider }
    .ru = { $version } — предварительная версия, и { $constraint } её не берёт; чтобы взять, укажите { $wider }

selection-no-repo =
    .en = no --repo names a price list, and the cluster's cannot be used: { $cause }
    .ru = прайс-лист не указан в --прайс-лист, а поставщиков кластера взять не удалось: { $cause }
build-only =
    .en = { $name } { $version } builds; with --registry it would be pushed
    .ru = ✓ «{ $name }» { $version } собирается; с --реестр он был бы отправлен
scan-header =
    .en = PACKAGE IMAGE CRITICAL HIGH MEDIUM LOW UNKNOWN
    .ru = ПАКЕТ ОБРАЗ КРИТИЧЕСКИХ ВЫСОКИХ СРЕДНИХ НИЗКИХ НЕОЦЕНЁННЫХ
scan-not-scanned =
    .en = { $what } was not scanned: { $cause }
    .ru = { $what } не проверен: { $cause }
operator-backend =
    .en = there is no back end { $name }; to go on applying with Flux, Argo CD or helmfile, see `kubepkg render`
    .ru = движка «{ $name }» нет; чтобы проводить через Flux, Argo CD или helmfile, см. «1sctl пакеты переложить»
