cluster-warns =
    .en = the cluster warns: { $warnings }
    .ru = кластер предупреждает: { $warnings }
applied =
    .en = applied
    .ru = проведён
version-applied =
    .en = { $version } is applied
    .ru = проведена версия { $version }
state =
    .en = { $reason }
    .ru = { $reason ->
        [ReconciliationSucceeded] ✓ проведён
        [Progressing] ○ проводится
        [RequirementsNotMet] ○ ждёт поставки
        [Suspended] ○ приостановлен
        [Removing] ○ списывается
        [RolledBack] ↩ сторнировано
        [Unhealthy] ! не работает
        [VersionNotAvailable] ✗ нет в прайсе
        [PackageSourceNotFound] ✗ нет в прайсе
        [VariantNotFound] ✗ нет такого варианта
        [VersionMismatch] ✗ не та версия
        [ConflictingRequirements] ✗ требования расходятся
        [Conflict] ✗ конфликт
        [CRDOwnershipConflict] ✗ конфликт
        [InvalidConfiguration] ✗ не прошёл проверку
        [UpgradeRolledBack] ✗ обновление сторнировано
        [RollbackFailed] ✗ сторно не проведено
        [RemovalFailed] ✗ не списан
       *[other] ✗ не проведён
    }
retrying =
    .en = trying again after an error: { $error }
    .ru = повтор после ошибки: { $error }
cannot-listen =
    .en = cannot listen on { $address }: { $cause }; choose another address, or 0 for none
    .ru = не удаётся слушать адрес { $address }: { $cause }; выберите другой, или 0, чтобы не слушать
not-in-history =
    .en = revision { $number } is not in the history, or was never applied whole
    .ru = редакции { $number } нет в истории, или она не была проведена целиком
release-given-up =
    .en = the release { $release } is someone else's by now
    .ru = релиз { $release } уже принадлежит другому
exclude-hint =
    .en = { $cause }; to use what is there instead, run `kubepkg remove { $name } --exclude`
    .ru = { $cause }; чтобы пользоваться тем, что уже есть, выполните «1sctl списать { $name } --исключить»
abandoned-for-change =
    .en = it was abandoned, since the Package has changed
    .ru = оставлена, потому что заказ на пакет изменился
abandoned-for-later =
    .en = it was abandoned for a later revision
    .ru = оставлена ради более поздней редакции
removing =
    .en = removing its objects
    .ru = его объекты удаляются
removal-hook-hint =
    .en = run `kubepkg remove` again to repeat the hook, or with --no-hooks to do without
    .ru = чтобы повторить обработчик, ещё раз выполните «1sctl списать», а чтобы обойтись без него, добавьте --без-обработчиков
dependent-removal =
    .en = the removal of { $dependent }, which requires it
    .ru = списание «{ $dependent }», которому он нужен
objects-of-release =
    .en = the objects of the release { $release }
    .ru = объекты релиза { $release }
its-objects =
    .en = its objects
    .ru = его объекты
objects-unknown =
    .en = nothing was removed, since neither its record nor Helm's names { $lost }; delete them by hand, then run `kubectl annotate package { $name } { $annotation }=true`
    .ru = ничего не удалено: ни в учёте, ни у Helm не записаны { $lost }; удалите их вручную, затем выполните «kubectl annotate package { $name } { $annotation }=true»
these-stay =
    .en = these stay: { $objects }
    .ru = остаются: { $objects }
removed =
    .en = its objects are removed
    .ru = его объекты удалены
preparing =
    .en = preparing { $version }
    .ru = готовится версия { $version }
resumed =
    .en = resumed after the controller was interrupted
    .ru = продолжена после остановки контроллера
revision-resumed =
    .en = revision { $number } is resumed after the controller was interrupted
    .ru = редакция { $number } продолжена после остановки контроллера
applying =
    .en = applying revision { $number }
    .ru = проводится редакция { $number }
version-failed =
    .en = { $version } failed: { $cause }
    .ru = версия { $version } не проведена: { $cause }
not-a-revision =
    .en = { $target } is not a revision's number
    .ru = { $target } — не номер редакции
rollback-refused =
    .en = the rollback was refused and nothing was changed: { $cause }
    .ru = в сторно отказано, ничего не изменено: { $cause }
rolling-back =
    .en = rolling back to revision { $target }
    .ru = идёт сторно к редакции { $target }
nothing-applied =
    .en = nothing is applied yet
    .ru = пока ничего не проведено
restore-failed =
    .en = { $cause }; going back to { $version } failed too: { $failure }
    .ru = { $cause }; вернуться к версии { $version } тоже не удалось: { $failure }
restored =
    .en = { $cause }; { $version } was restored
    .ru = { $cause }; восстановлена версия { $version }
rolled-back =
    .en = rolled back to { $version } (revision { $from }); it stays there until the Package changes
    .ru = сторнирован к версии { $version } (редакция { $from }) и останется на ней до новой закупки
hook-not-repeated =
    .en = a failed hook is not repeated unasked
    .ru = невыполненный обработчик сам не повторяется
held-not-retried =
    .en = a held package is not tried again unasked
    .ru = закреплённый пакет сам повторно не проводится
out-of-tries =
    .en = it was tried { $count } times
    .ru = попытки исчерпаны (их было { $count })
stalled =
    .en = { $cause }; { $why }: to try again, run `kubepkg install { $name }`
    .ru = { $cause }; { $why }: чтобы повторить, выполните «1sctl закупить { $name }»
cannot-roll-back =
    .en = it cannot be rolled back: { $why }
    .ru = сторнировать нельзя: { $why }
not-atomic =
    .en = the Package has upgrade.atomic off
    .ru = в Package выключено upgrade.atomic
not-safe =
    .en = { $version } is not marked as safe to roll back (rollback.safe)
    .ru = в версии { $version } не сказано, что её можно сторнировать (rollback.safe)
not-undone =
    .en = it was not undone, since { $why }: to go back all the same, run `kubepkg rollback { $name }`
    .ru = изменение не сторнировано, поскольку { $why }: чтобы всё же вернуться, выполните «1sctl сторно { $name }»
too-large-for-helm =
    .en = { $release } is too large for Helm's record, so Helm does not list it
    .ru = релиз { $release } слишком велик для учёта Helm, поэтому Helm его не показывает
yanked =
    .en = { $version } was withdrawn by its publisher: { $why }
    .ru = поставщик отозвал версию { $version }: { $why }
chart-awaited =
    .en = waiting for its new chart; if the install was cut short, run it again
    .ru = ожидается новый чарт; если закупку прервали, повторите её
package-circle =
    .en = the packages wait for each other in a circle: { $path }; change dependsOn
    .ru = пакеты ждут друг друга по кругу: { $path }; исправьте dependsOn
removal-suspended =
    .en = it is suspended, so nothing is deleted; to remove it, run `kubepkg resume { $name }`, or to keep its objects, annotate it with { $annotation }=true
    .ru = он приостановлен, и ничего не удаляется; чтобы списать, выполните «1sctl пакеты возобновить { $name }», а чтобы оставить объекты, задайте аннотацию { $annotation }=true
