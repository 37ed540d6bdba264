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
       *[other] «{ $words }»
    }
system-with-details =
    .en = { $words }
    .ru = { $cause } («{ $words }»)
count-seconds =
    .en = { $count } { $count ->
        [one] second
       *[other] seconds
    }
    .ru = { $count } { $count ->
        [one] секунда
        [few] секунды
       *[many] секунд
    }
