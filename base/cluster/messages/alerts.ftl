alert =
    .en = { $english }
    .ru = { $russian }
