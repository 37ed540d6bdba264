<?php

declare(strict_types=1);

echo 'rewritten ', htmlspecialchars($_SERVER['REQUEST_URI']);
