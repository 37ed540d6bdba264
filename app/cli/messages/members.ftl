node-workers-not-backed-up =
    .en = these workers are not backed up: { $failures }
    .ru = не сделаны копии рабочих узлов: { $failures }
