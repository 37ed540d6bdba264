<?php

declare(strict_types=1);

define('BX_FILE_PERMISSIONS', 0644);
