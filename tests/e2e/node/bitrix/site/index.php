<?php

declare(strict_types=1);

require __DIR__ . '/bitrix/modules/main/install/wizard/wizard.php';
