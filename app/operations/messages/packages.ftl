values-not-a-map =
    .en = { $file }: values must be a map of names to values
    .ru = { $file }: значения задаются парами «имя: значение»
search-nearest =
    .en = nothing is found; did you mean { $nearest }?
    .ru = ничего не найдено; может быть, «{ $nearest }»?
install-unpublished-images =
    .en = this recipe builds container images, which nodes can only pull once they are published; use `kubepkg publish --to oci://…`
    .ru = этот рецепт собирает образы контейнеров, а узлы получают только опубликованные; выполните «1sctl опубликовать --куда oci://…»
install-held =
    .en = { $name } is held at its version; `kubepkg unhold { $name }` releases it
    .ru = «{ $name }» закреплён на своей версии; открепить: 1sctl пакеты открепить { $name }
preview-failed =
    .en = what would be deleted or kept cannot be told from here: { $cause }
    .ru = отсюда не видно, что будет удалено и что останется: { $cause }
preview-refused =
    .en = the objects marked with ! would be refused, first { $object }: { $cause }
    .ru = объекты, отмеченные «!», кластер не примет; первый — { $object }: { $cause }
adopt-unseen =
    .en = { $cause }
        nothing was changed, since what adopting would do is unknown; to adopt unseen, pass --allow-delete --allow-restart --allow-overwrite
    .ru = { $cause }
        ничего не изменено: неизвестно, к чему приведёт оприходование; чтобы принять не глядя, укажите --разрешить-удаление --разрешить-перезапуск --разрешить-перезапись
adopt-nothing =
    .en = there is nothing to adopt: no Helm release and no object of this package was found; name the release with --component NAME=NAMESPACE/RELEASE, or use `kubepkg install`
    .ru = оприходовать нечего: не найдено ни релиза Helm, ни объектов этого пакета; назовите релиз в --компонент ИМЯ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ или выполните «1sctl закупить»
adopt-losses =
    .en = nothing was changed, since adopting would
        {"  "}{ $lines }
    .ru = ничего не изменено, поскольку оприходование
        {"  "}{ $lines }
adopt-deletes =
    .en = delete { $objects }; to accept that, pass --allow-delete
    .ru = удалит { $objects }; чтобы согласиться, укажите --разрешить-удаление
adopt-restarts =
    .en = restart or stop the pods of { $objects }; to accept that, pass --allow-restart
    .ru = перезапустит или остановит поды { $objects }; чтобы согласиться, укажите --разрешить-перезапуск
adopt-overwrites =
    .en = overwrite the data of { $objects }; to accept that, pass --allow-overwrite
    .ru = перезапишет данные { $objects }; чтобы согласиться, укажите --разрешить-перезапись
package-progress =
    .en = { $name }: { $message }
    .ru = { $brief ->
        [true] { $name }: { $state }
       *[false] { $name }: { $state }: { $message }
    }
controller-silent =
    .en = the controller has not answered yet; if none runs, start one with `kubepkg operator`
    .ru = контроллер пока не отвечает; если он не запущен, выполните «1sctl пакеты оператор»
notes-unreadable =
    .en = the charts' notes cannot be read: { $cause }
    .ru = примечания чартов не прочитаны: { $cause }

repository-no-trust =
    .en = say whom to trust: pass the publisher's key with --public-key FILE or --root-key FILE, or else --allow-unsigned
    .ru = укажите, кому верить: ключ поставщика в --ключ ФАЙЛ или --корневой-ключ ФАЙЛ, либо --без-подписи
weakening-unsigned =
    .en = its keys are dropped, and any index is believed
    .ru = его ключи удаляются, и будет принят любой прайс-лист
weakening-new-key =
    .en = a key is trusted that was not
    .ru = доверие получает новый ключ
weakening-fewer-signatures =
    .en = its root of trust is dropped, or needs fewer signatures
    .ru = корень доверия снимается или требует меньше подписей
weakening-transport =
    .en = a server is reached without TLS, or under other certificate authorities
    .ru = сервер будет доступен без TLS или под другими удостоверяющими центрами
weakening-login-moves =
    .en = its login is sent to another host
    .ru = его пароль уйдёт на другой хост
chart-needs-one-name =
    .en = a chart is installed under one plain name, as in `kubepkg install web --chart ./web`; its version goes into --version
    .ru = чарт ставится под одним простым именем: «1sctl закупить web --чарт ./web»; версию задают в --версия-чарта
chart-needs-flag =
    .en = a chart's folder or address goes after --chart, as in `kubepkg install web --chart ./web`
    .ru = папку или адрес чарта задают флагом --чарт: «1sctl закупить web --чарт ./web»
install-adds-kinds =
    .en = the cluster has no package manager, so the install also adds the four CRDs of { $group } and the namespace kubepkg-system
    .ru = в кластере нет пакетного менеджера, поэтому закупка добавит ещё четыре вида группы { $group } и подразделение kubepkg-system
no-controller =
    .en = no controller runs in this cluster, so this command did its work. One would also repair drift, try again after a failure, follow valuesFrom and repositories, and act on Packages from Git; `kubepkg bootstrap` installs it
    .ru = контроллера в кластере нет, и его работу сделала эта команда. Он бы ещё исправлял чужие правки, повторял неудачные попытки, следил за valuesFrom и прайс-листами и проводил пакеты из Git; поставить: 1sctl ввод-начальных-остатков
timed-out-alone =
    .en = timed out, and no controller is there to go on; run the command again to continue. { $causes }
    .ru = время ожидания вышло, а контроллера, чтобы продолжить, нет; повторите команду. { $causes }
adopt-no-release =
    .en = Helm has no release { $name }; see `helm list --all-namespaces`
    .ru = у Helm нет релиза «{ $name }»; см. «helm list --all-namespaces»
adopt-from-record =
    .en = the chart is taken from Helm's record of the release
    .ru = чарт взят из записи Helm о релизе
adopt-frozen =
    .en = the release is taken as it was rendered, as is any whose subcharts Helm's record lacks; to change its values or version later, run `kubepkg install { $name } --chart …`
    .ru = релиз принимается в готовом виде, как и всякий, чьих вложенных чартов нет в записи Helm; чтобы потом сменить значения или версию: 1sctl закупить { $name } --чарт …
plan-skipped =
    .en = objects that are not Packages are not compared: { $count }, such as { $first }
    .ru = объекты, которые не являются пакетами, не сравнивались: { $count }, например { $first }
