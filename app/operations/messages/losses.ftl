loss-objects =
    .en = { $title } ({ $count }): { $names }
    .ru = { $title } ({ $count }): { $names }
loss-unlisted =
    .en = { $title }: all that there are; their list cannot be read
    .ru = { $title }: все, что есть; их список прочитать не удалось
loss-contents =
    .en = all that is in it; the list cannot be read
    .ru = всё его содержимое; список прочитать не удалось
loss-empty-namespace =
    .en = only itself: it has no objects
    .ru = только оно само: объектов в нём нет
loss-empty-kind =
    .en = only the kind { $title } itself: it has no objects
    .ru = только сам вид { $title }: объектов у него нет
loss-pod-volumes =
    .en = its pods' volumes, with all their files
    .ru = тома его подов со всеми файлами
loss-claim =
    .en = the claim { $name }, { $size }, with all its files
    .ru = ЗаявкаНаТом «{ $name }», { $size }, со всеми файлами
loss-retained-claim =
    .en = the claim { $name }, { $size }; the files stay on the volume { $volume }, but a new claim will not get them
    .ru = ЗаявкаНаТом «{ $name }», { $size }; файлы останутся на томе { $volume }, но новая заявка их не получит
loss-free-volume =
    .en = the volume
    .ru = том
loss-claimed-volume =
    .en = the volume of the claim { $namespace }/{ $name }
    .ru = том заявки { $namespace }/{ $name }
loss-volume =
    .en = { $volume }, { $size }, with all its files
    .ru = { $volume }, { $size }, со всеми файлами
loss-retained-volume =
    .en = { $volume }, { $size }; the files stay on the disk, but the cluster forgets them
    .ru = { $volume }, { $size }; файлы останутся на диске, но кластер о них забудет
loss-infobases =
    .en = the data of the infobases
    .ru = данные информационных баз
loss-by-flag =
    .en = { $kind ->
        [ServerCluster] the DBMS with all its databases, its password and all dumps
        [Infobase] its database in the DBMS
        *[other] this document's data
    }, because { $flag } is on
    .ru = { $kind ->
        [ServerCluster] СУБД со всеми базами данных, её пароль и все выгрузки
        [Infobase] её база данных в СУБД
        *[other] данные этого документа
    }, потому что включено { $flag }
loss-by-policy =
    .en = { $policy ->
        [claimPolicy] the package's volumes with all their files
        [crdPolicy] the package's kinds with all their objects
        *[namespacePolicy] the package's namespaces with all that is in them
    }, because of { $policy }: Delete; `kubepkg remove` lists them
    .ru = { $policy ->
        [claimPolicy] тома пакета со всеми файлами
        [crdPolicy] виды пакета со всеми их объектами
        *[namespacePolicy] подразделения пакета со всем содержимым
    }, потому что { $policy }: Delete; их перечислит «1sctl списать»
