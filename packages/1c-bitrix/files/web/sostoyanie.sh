#!/bin/sh
# Tells the operator `wizard`, `installed`, or the exit code of the agents' last run.
if [ ! -e /opt/www/bitrix/.settings.php ]; then
    echo wizard
else
    cat /tmp/agenty 2> /dev/null || echo installed
fi
