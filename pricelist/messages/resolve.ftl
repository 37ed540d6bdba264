notice-prerelease =
    .en = { $package } has no stable version that fits, so the prerelease { $version } is taken
    .ru = у «{ $package }» нет подходящей стабильной версии, поэтому берётся предварительная { $version }
notice-held-back =
    .en = { $package } is held at { $version }, because { $newest } does not fit the other packages
    .ru = «{ $package }» остаётся на { $version }: версия { $newest } не подходит другим пакетам
notice-metadata-ignored =
    .en = the part after `+` in { $constraint } is ignored when versions of { $package } are matched
    .ru = часть после «+» в { $constraint } не учитывается при выборе версии «{ $package }»
select-unknown =
    .en = no repository lists { $package }{ $hint }
    .ru = «{ $package }» нет в прайсе{ $hint }
select-unknown-there =
    .en = repository { $repository } does not list { $package }{ $hint }
    .ru = «{ $package }» нет в прайсе поставщика «{ $repository }»{ $hint }
select-see-price-list =
    .en = {""}
    .ru = ; см. «1sctl прайс»
select-prerelease =
    .en = { $package } { $version } is a prerelease, which { $constraint } does not take; to take it, write { $suggestion }
    .ru = «{ $package }» { $version } — предварительная версия, и { $constraint } её не берёт; чтобы взять, укажите { $package }@{ $suggestion }
select-no-match =
    .en = no version of { $package } matches { $constraint }; repository { $repository } has { $available }{ $hidden }
    .ru = ни одна версия «{ $package }» не подходит под { $constraint }; у поставщика «{ $repository }» есть { $available }{ $hidden }
select-outranked =
    .en = {" "}(repository { $name } has one, but is outranked; name it in the Package to use it)
    .ru = {" "}(подходящая есть у поставщика «{ $name }», но его приоритет ниже; чтобы взять её, укажите --поставщик { $name })
fact-demand =
    .en = { $package }{ $constraint }{ $variant }
    .ru = «{ $package }»{ $constraint }{ $variant }
fact-in-variant =
    .en = {" "}in its variant { $name }
    .ru = {" "}в варианте { $name }
fact-one-version =
    .en = { $package } { $version }
    .ru = «{ $package }» { $version }
fact-few-versions =
    .en = { $package } { $both }
    .ru = «{ $package }» { $versions }
fact-many-versions =
    .en = { $count } versions of { $package }, from { $oldest } to { $newest },
    .ru = «{ $package }» от { $oldest } до { $newest }
fact-requested =
    .en = { $what } is asked for
    .ru = заказан { $what }
fact-installed =
    .en = { $package } { $version } is installed{ $free ->
        [true] {""}
       *[false] , with the constraint { $constraint }
    }
    .ru = на остатках «{ $package }» { $version }{ $free ->
        [true] {""}
       *[false] {" "}с ограничением { $constraint }
    }
fact-requires =
    .en = { $who } { $single ->
        [true] requires
       *[false] require
    } { $what }{ $optional ->
        [true] , if { $target } is installed at all
       *[false] {""}
    }
    .ru = { $who } требует { $what }{ $optional ->
        [true] , если он установлен
       *[false] {""}
    }
fact-conflicts =
    .en = { $who } { $single ->
        [true] conflicts
       *[false] conflict
    } with { $target }{ $direct ->
        [true] {""}
       *[false] , which { $provider } provides
    }
    .ru = { $who } несовместим с «{ $provider }»
fact-fixed =
    .en = { $package } cannot change its version: it is held, or its PackageSource is hand-written
    .ru = «{ $package }» закреплён на своей версии
fact-no-variant =
    .en = { $package } cannot be had in the variant { $variant }; its variants are: { $available }
    .ru = «{ $package }» нельзя получить в варианте { $variant }; его варианты: { $available }
fact-no-provider =
    .en = no package provides { $capability }
    .ru = никто не поставляет «{ $capability }»
fact-cycle =
    .en = { $all } require each other, so none could become ready
    .ru = пакеты { $names } требуют друг друга, поэтому ни один из них не заработает; сообщите поставщику
fact-too-hard =
    .en = there are too many combinations of versions to try; give narrower constraints
    .ru = сочетаний версий слишком много, чтобы перебрать их все; задайте ограничения точнее
unsatisfiable =
    .en = { $single ->
        [true] {""}
       *[false] no choice of versions satisfies all of this:{"\u000A"}  -{" "}
    }{ $reasons }
    .ru = закупка невозможна:{"\u000A"}  { $facts }
select-older =
    .en = older ones
    .ru = более старые
select-only-yanked =
    .en = only withdrawn versions
    .ru = только отозванные версии
fact-installed-variant =
    .en = { $name } (installed)
    .ru = { $name } (установлен)
