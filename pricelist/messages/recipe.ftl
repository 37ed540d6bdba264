recipe-not-an-object =
    .en = this is not a Kubernetes object: it needs apiVersion and kind
    .ru = это не объект Kubernetes: нужны поля apiVersion и kind
recipe-patch =
    .en = the patch of { $kind } { $name }
    .ru = правка объекта { $kind } { $name }
