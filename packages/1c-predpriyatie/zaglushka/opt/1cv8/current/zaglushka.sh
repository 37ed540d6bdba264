#!/bin/sh
# Plays the program by whose name it was called.
exec /opt/assnetes/ld.so --library-path /opt/assnetes/lib /opt/assnetes/1sctl internal 1c "${0##*/}" "$@"
