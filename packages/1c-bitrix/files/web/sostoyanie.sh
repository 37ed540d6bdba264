#!/bin/sh
# Tells the operator `wizard`, `password`, `installed`, or the exit code of the agents' last run.
if [ ! -e /opt/www/bitrix/.settings.php ]; then
    echo wizard
elif timeout 10 php /etc/bitrix/password.php > /dev/null; [ $? = 3 ]; then
    echo password
else
    cat /tmp/agenty 2> /dev/null || echo installed
fi
