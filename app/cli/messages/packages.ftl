# A header has one word for each column.

list-header =
    .en = NAME VERSION REVISION READY REASON
    .ru = НАИМЕНОВАНИЕ ВЕРСИЯ РЕДАКЦИЯ ГОТОВ СОСТОЯНИЕ
list-ready =
    .en = { $ready ->
        [true] True
       *[false] False
    }
    .ru = { $ready ->
        [true] да
       *[false] нет
    }
list-held =
    .en = held
    .ru = закреплён
list-available =
    .en = { $version } is available
    .ru = есть версия { $version }
list-kept =
    .en = { $name }: { $object } was kept; to delete it: { $command }
    .ru = { $name }: { $object } сохранён; удалить: { $command }
version-with-build =
    .en = { $version } (build { $build })
    .ru = { $version } (сборка { $build })
search-header =
    .en = NAME LATEST REPOSITORY DESCRIPTION
    .ru = НАИМЕНОВАНИЕ ПОСЛЕДНЯЯ ПОСТАВЩИК ОПИСАНИЕ
held =
    .en = { $name } is held at its version
    .ru = ✓ «{ $name }» закреплён на своей версии
unheld =
    .en = { $name } follows its constraint again
    .ru = ✓ «{ $name }» снова обновляется

history-header =
    .en = REVISION VERSION PHASE CREATED NOTE
    .ru = РЕДАКЦИЯ ВЕРСИЯ СОСТОЯНИЕ СОЗДАНА ПРИМЕЧАНИЕ
history-applying =
    .en = Applying
    .ru = ○ проводится
history-applied =
    .en = Applied
    .ru = ✓ проведена
history-failed =
    .en = Failed
    .ru = ✗ не проведена
history-superseded =
    .en = Superseded
    .ru = заменена
history-restores =
    .en = restores revision { $from }
    .ru = сторно к редакции { $from }

plan-header =
    .en = ACTION PACKAGE FROM TO REPOSITORY WHY
    .ru = ДЕЙСТВИЕ НАИМЕНОВАНИЕ БЫЛО СТАНЕТ ПОСТАВЩИК ОСНОВАНИЕ
plan-install =
    .en = install
    .ru = закупить
plan-upgrade =
    .en = upgrade
    .ru = обновить
plan-downgrade =
    .en = downgrade
    .ru = понизить
plan-keep =
    .en = keep
    .ru = оставить
plan-reapply =
    .en = reapply
    .ru = перепровести
plan-adopt =
    .en = adopt
    .ru = оприходовать
plan-requested =
    .en = requested
    .ru = заказан
plan-required =
    .en = required by { $by }
    .ru = нужен для { $by }
plan-takes-over =
    .en = { $name }: takes over the Helm release { $release } ({ $chart })
    .ru = { $name }: принимает релиз Helm { $release } ({ $chart })
plan-values-secret =
    .en = its values go to the Secret { $namespace }/{ $secret }
    .ru = его значения лягут в Secret { $namespace }/{ $secret }
plan-undone =
    .en = { $names }: if the change fails, it is undone
    .ru = { $names }: при сбое изменение сторнируется само
plan-not-undone =
    .en = { $names }: if the change fails, it is not undone, since { $why }; `kubepkg rollback { $name }` goes back
    .ru = { $names }: при сбое изменение само не сторнируется, поскольку { $why }; вернуться: 1sctl сторно { $name }
plan-any-package =
    .en = PACKAGE
    .ru = ПАКЕТ
plan-not-safe =
    .en = the version does not say rollback.safe
    .ru = в версии нет rollback.safe
plan-not-atomic =
    .en = the Package has upgrade.atomic: false
    .ru = в Package стоит upgrade.atomic: false
plan-release-moves =
    .en = a component moves to another release
    .ru = компонент переезжает в другой релиз

diff-empty =
    .en = no object would change
    .ru = ни один объект не изменится
diff-hook =
    .en = > { $object } runs as a { $event } hook
    .ru = > { $object } выполнится как обработчик { $event }
diff-note =
    .en = = { $object } { $remark }
    .ru = = { $object } { $remark }
diff-leave =
    .en = = { $object } leaves the package and stays; to delete it: { $command }
    .ru = = { $object } выбывает из пакета, но остаётся; удалить его: { $command }
diff-refuse =
    .en = ! { $object }: { $cause }
    .ru = ! { $object }: { $cause }

install-which-repository =
    .en = Several repositories offer { $package }. Which one? [{ $choice }]
    .ru = «{ $package }» есть у нескольких поставщиков. У какого брать? [{ $choice }]
install-ordered =
    .en = ordered; follow it with `kubepkg list`
    .ru = Заказано; следить можно командой «1sctl остатки»
install-unchanged =
    .en = nothing to change
    .ru = Без изменений
install-notes =
    .en = Notes of { $name }:
    .ru = Примечания к «{ $name }»:

remove-absent =
    .en = not installed: { $names }
    .ru = Не числится: { $names }
remove-planned =
    .en = to be removed: { $names }
    .ru = К списанию: { $names }
remove-excluded =
    .en = { $requirer } will do without { $ignored }
    .ru = «{ $requirer }» обойдётся без { $ignored }
remove-orphaned =
    .en = all objects of { $name } stay, since it has the annotation kubepkg.dev/orphan
    .ru = Все объекты «{ $name }» остаются: у пакета есть аннотация kubepkg.dev/orphan
remove-kept =
    .en = these stay, each with the command that deletes it (see also --delete-crds, --delete-claims and --delete-namespaces):
    .ru = Остаются; под каждым — команда, которая его удаляет (см. также --удалить-расширения, --удалить-тома и --удалить-подразделения):
remove-lost =
    .en = these are deleted with all that they hold:
    .ru = Удаляются со всем содержимым:
remove-lost-kind =
    .en = {"  "}{ $object } (objects of this kind: { $count })
    .ru = {"  "}{ $object } (объектов этого вида: { $count })
remove-begun =
    .en = being removed: { $names }
    .ru = ○ списывается: { $names }
remove-done =
    .en = removed: { $names }
    .ru = ✓ списано: { $names }

rollback-begun =
    .en = { $name } is being rolled back to { $version } (revision { $revision })
    .ru = ○ «{ $name }» сторнируется к версии { $version } (редакция { $revision })
rollback-done =
    .en = { $name } is rolled back to { $version } (revision { $revision }); `kubepkg install { $name }` moves it on again
    .ru = ↩ «{ $name }» сторнирован к версии { $version } (редакция { $revision }); обновить снова: 1sctl закупить { $name }

repo-header =
    .en = NAME PRIORITY PACKAGES READY URL
    .ru = ПОСТАВЩИК ПРИОРИТЕТ ПОЗИЦИЙ ГОТОВ АДРЕС
repo-added =
    .en = repository { $name } is { $new ->
        [true] added
       *[false] updated
    }, with { $count } { $count ->
        [one] package
       *[other] packages
    }
    .ru = ✓ Поставщик «{ $name }» проведён, позиций: { $count }
repo-removed =
    .en = repository { $name } is removed; its packages stay at their versions
    .ru = ✓ Поставщик «{ $name }» удалён; его пакеты остаются на своих версиях

list-suspended =
    .en = suspended
    .ru = приостановлен
suspended =
    .en = { $name } is suspended: it is neither upgraded nor repaired until `kubepkg resume { $name }`
    .ru = ✓ «{ $name }» приостановлен: он не обновляется и не исправляется до «1sctl пакеты возобновить { $name }»
resumed =
    .en = { $name } is resumed
    .ru = ✓ «{ $name }» возобновлён
status-component =
    .en = component { $name }, release { $release }
    .ru = компонент { $name }, релиз { $release }
status-requires =
    .en = { $ready ->
        [true] ✓
       *[false] ○
    } requires { $name }
    .ru = { $ready ->
        [true] ✓
       *[false] ○
    } требует { $name }
plan-files-alone =
    .en = with no package named, -f reads Package files, and those say everything; name the package, or leave out the other flags
    .ru = без имени пакета -f читает файлы с пакетами, а в них сказано всё; назовите пакет или уберите остальные флаги
show-no-components =
    .en = the package only requires others, so it has no values; see `kubepkg plan` for those
    .ru = этот пакет лишь требует другие, и значений у него нет; какие именно, покажет «1sctl смета»
repo-not-updated =
    .en = not updated: { $names }; the causes are above
    .ru = не перечитаны: { $names }; причины указаны выше
controller-published =
    .en = image: { $image }{"\u000A"}chart: { $chart }
    .ru = Образ: { $image }{"\u000A"}Чарт: { $chart }
