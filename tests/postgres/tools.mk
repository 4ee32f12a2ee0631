# The servers for `make test-postgres`.
.PHONY: postgresql

WEED := .cache/seaweedfs/bin/weed

postgresql:
	@if command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq postgresql; \
	else echo "Install PostgreSQL 15 or later: the tests start one of their own." >&2; exit 1; fi

$(WEED):
	@command -v micromamba >/dev/null || { \
		echo "Install micromamba: SeaweedFS comes from conda-forge." >&2; exit 1; }
	micromamba create -q -y -p "$(CURDIR)/.cache/seaweedfs" -c conda-forge seaweedfs
