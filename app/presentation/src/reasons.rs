//! The reasons of Kubernetes' commonest events, in Russian.

const REASONS: [(&str, &str); 40] = [
    ("BackOff", "Пауза после сбоя"),
    ("BackoffLimitExceeded", "Попытки исчерпаны"),
    ("Completed", "Выполнено"),
    ("Created", "Контейнер создан"),
    ("DeadlineExceeded", "Срок истёк"),
    ("Evicted", "Под выселен"),
    ("ExternalProvisioning", "Том заказан"),
    ("Failed", "Сбой"),
    ("FailedBinding", "Том не выдан"),
    ("FailedCreate", "Не удалось создать"),
    ("FailedCreatePodSandBox", "Под не подготовлен"),
    ("FailedMount", "Том не подключён"),
    ("FailedScheduling", "Поду нет места"),
    ("InvalidDiskCapacity", "Объём диска неизвестен"),
    ("Killing", "Контейнер останавливается"),
    ("LeaderElection", "Выбран ведущий"),
    ("NodeAllocatableEnforced", "Ресурсы узла распределены"),
    ("NodeHasDiskPressure", "Узлу мало диска"),
    ("NodeHasInsufficientMemory", "Узлу мало памяти"),
    ("NodeHasNoDiskPressure", "Диска достаточно"),
    ("NodeHasSufficientMemory", "Памяти достаточно"),
    ("NodeHasSufficientPID", "Процессов в меру"),
    ("NodeNotReady", "Узел не готов"),
    ("NodeReady", "Узел готов"),
    ("OOMKilling", "Не хватило памяти"),
    ("ProvisioningFailed", "Том не создан"),
    ("ProvisioningSucceeded", "Том создан"),
    ("Pulled", "Образ получен"),
    ("Pulling", "Образ скачивается"),
    ("Rebooted", "Узел перезагружен"),
    ("RegisteredNode", "Узел принят на учёт"),
    ("SandboxChanged", "Под создаётся заново"),
    ("ScalingReplicaSet", "Число подов изменено"),
    ("Scheduled", "Под назначен на узел"),
    ("Started", "Контейнер запущен"),
    ("Starting", "Запуск"),
    ("SuccessfulCreate", "Создано"),
    ("SuccessfulDelete", "Удалено"),
    ("Unhealthy", "Проверка не пройдена"),
    ("WaitForFirstConsumer", "Том ждёт пода"),
];

/// One that is not known stays as it is.
pub fn event_reason(reason: &str) -> &str {
    let known = REASONS.iter().find(|(english, _)| *english == reason);
    known.map_or(reason, |(_, russian)| russian)
}
