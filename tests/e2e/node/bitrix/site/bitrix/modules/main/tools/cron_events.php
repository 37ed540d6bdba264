<?php

declare(strict_types=1);

require __DIR__ . '/../include.php';

database()->query('UPDATE shop SET agent_runs = agent_runs + 1');
