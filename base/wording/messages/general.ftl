quotation =
    .en = { $words }
    .ru = «{ $words }»
verbatim =
    .en = { $text }
    .ru = { $text }
because =
    .en = { $what }: { $cause }
    .ru = { $what }: { $cause }
system =
    .en = { $words }
    .ru = { $kind ->
        [absent] нет такого файла или папки
        [denied] нет прав доступа
        [exists] такой файл уже есть
        [folder] это папка, а нужен файл
        [file] это файл, а нужна папка
        [read-only] диск доступен только для чтения
        [full] на диске нет места
        [cut] данные оборваны
        [refused] в соединении отказано
        [reset] соединение оборвано
        [unreachable] нет пути к этому адресу
        [timeout] нет ответа в отведённое время
        [in-use] порт уже занят
        [not-here] у этой машины нет такого адреса
        [not-empty] папка не пуста
        [bad-name] имя слишком длинное или недопустимо
        [too-large] файл слишком велик для этого диска
        [busy] файл занят другой программой
        [no-host] не найден сервер с таким именем; проверьте имя и DNS
       *[other] «{ $words }»
    }
system-with-details =
    .en = { $words }
    .ru = { $cause } («{ $words }»)
system-at-path =
    .en = { $words }
    .ru = «{ $path }»: { $cause }
