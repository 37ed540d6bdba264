<?php

declare(strict_types=1);

const SETTINGS = __DIR__ . '/../../.settings.php';

require __DIR__ . '/../../php_interface/dbconn.php';
require __DIR__ . '/functions.php';
