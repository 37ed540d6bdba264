flag-duration =
    .en = { $text } is not a duration; write it like 90s, 10m or 1h30m
    .ru = нужен срок с единицей: 20с, 10мин, 1ч30м или 90s
flag-life =
    .en = write a length of time such as 720h or 30d
    .ru = { $short ->
        [true] нужен срок не короче секунды
       *[false] нужен срок с единицей: 20с, 10мин, 1ч30м или 90s
    }
flag-pair =
    .en = write two values with `=` between them
    .ru = нужны два значения через знак «=»
flag-label =
    .en = write it as NAME=VALUE
    .ru = метка пишется как ИМЯ=ЗНАЧЕНИЕ
flag-bind =
    .en = write it like :8080 or 127.0.0.1:8080, or 0 for none
    .ru = нужен адрес вида :8080 или 127.0.0.1:8080, либо 0, чтобы не открывать порт
flag-release =
    .en = write "{ $typed }" as COMPONENT=NAMESPACE/RELEASE
    .ru = вместо «{ $typed }» нужно КОМПОНЕНТ=ПОДРАЗДЕЛЕНИЕ/РЕЛИЗ
