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
flag-example =
    .en = the examples are: { $known }
    .ru = есть примеры: { $known }
flag-parameter =
    .en = write a parameter as Name=Value
    .ru = параметр пишется как Имя=Значение
flag-parameter-name =
    .en = a parameter's name has letters, digits and _
    .ru = имя параметра состоит из букв, цифр и знака _
flag-probation =
    .en = give a time from 1s to 24h, such as 15m
    .ru = нужен срок от 1s до 24h, например 15m
flag-period =
    .en = give a number and a unit: 30m, 6h or 7d
    .ru = нужно число и единица: 30м, 6ч или 7д
flag-time-of-day =
    .en = give hours and minutes: 03:30
    .ru = нужны часы и минуты: 03:30
flag-https =
    .en = write the address as https://192.168.1.20:6443
    .ru = адрес пишется как https://192.168.1.20:6443
