#!/bin/sh
set -eu
# shellcheck source-path=SCRIPTDIR source=common.sh
. /etc/bitrix/common.sh

hide_password_in_log
exec php-fpm --nodaemonize --fpm-config /etc/bitrix/php-fpm.conf
