# A second Python for `make test-install`. To use one of your own, name it in NEWEST_PYTHON.
NEWEST_PYTHON ?= .cache/python/bin/python

.cache/python/bin/python:
	@command -v micromamba >/dev/null || { \
		echo "Install micromamba, or name the path of a Python in NEWEST_PYTHON." >&2; exit 1; }
	micromamba create -q -y -p "$(CURDIR)/.cache/python" -c conda-forge 'python>=3.15'
