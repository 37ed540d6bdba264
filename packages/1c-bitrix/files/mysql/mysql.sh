#!/bin/sh
# Starts MariaDB with the variables and arguments that MySQL's and Percona's images take.
set -eu

data=/var/lib/mysql/data
share=/usr/share/mariadb

# The server gets only a password's hash, so no statement in its log can show the password.
hashed() {
    printf %s "$1" | sha1sum | cut -c1-40 | xxd -r -p | sha1sum | cut -c1-40
}

if [ -e "$data/mysql.ibd" ]; then
    echo "На томе файлы MySQL, а не MariaDB: верните Образы.MySQL" > /dev/termination-log
    exit 1
fi

# The folder gets its name last, so a start that is cut short begins anew.
if [ ! -d "$data" ]; then
    rm -rf "$data.new"
    mkdir "$data.new"
    {
        echo 'CREATE DATABASE IF NOT EXISTS mysql;'
        echo 'USE mysql;'
        cat "$share/mariadb_system_tables.sql" "$share/mariadb_performance_tables.sql"
    } | mariadbd --no-defaults --bootstrap --datadir="$data.new" --log-warnings=0
    sync -f "$data.new"
    mv "$data.new" "$data"
fi

cat > /tmp/accounts.sql <<SQL
CREATE DATABASE IF NOT EXISTS $MYSQL_DATABASE;
CREATE USER IF NOT EXISTS root@localhost, $MYSQL_USER@'%';
ALTER USER root@localhost IDENTIFIED BY PASSWORD '*$(hashed "$MYSQL_ROOT_PASSWORD")';
GRANT ALL ON *.* TO root@localhost WITH GRANT OPTION;
ALTER USER $MYSQL_USER@'%' IDENTIFIED BY PASSWORD '*$(hashed "$MYSQL_PASSWORD")';
GRANT ALL ON $MYSQL_DATABASE.* TO $MYSQL_USER@'%';
SQL

exec mariadbd --no-defaults --datadir="$data" --socket=/tmp/mysql.sock --pid-file=/tmp/mysql.pid \
    --init-file=/tmp/accounts.sql --log-warnings=1 "$@"
