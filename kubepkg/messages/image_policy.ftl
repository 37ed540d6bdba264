image-refused =
    .en = no package pins { $images }. Add it to the `images` of a package, or exempt the namespace: kubectl label --overwrite namespace { $namespace } { $label }=off
    .ru = ни один пакет не закрепляет образ { $images }. Попросите поставщика добавить его в пакет или поставьте подразделению «{ $namespace }» метку { $label }=off
image-unpinned =
    .en = no package pins { $images }, so the image policy `enforce` would refuse it
    .ru = ни один пакет не закрепляет образ { $images }; политика образов «запрещать» его не пропустит
