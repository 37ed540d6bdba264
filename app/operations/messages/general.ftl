downloading =
    .en = downloading { $what }
    .ru = Загружается { $what }
own-layer-needs-linux =
    .en = this puts the program itself into an image, which needs its Linux build; run the command on Linux, or in WSL
    .ru = для этого в образ кладётся сама программа, а годится только её сборка для Linux; выполните команду в Linux или в WSL
