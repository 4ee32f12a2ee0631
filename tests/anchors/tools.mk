# Independent checkers for tests/anchors that take more than pip and this Python.
.PHONY: tlog-check witness

GO_SOURCES ?= /usr/share/gocode
WITNESS_PYTHON ?= $(firstword $(foreach name,python3.14 python3.13 python3.12,\
	$(shell $(name) -V >/dev/null 2>&1 && echo $(name))))

tlog-check: .cache/bin/tlog-check

.cache/bin/tlog-check: tests/anchors/check.go
	@if command -v go >/dev/null && [ -d $(GO_SOURCES)/src/golang.org/x/mod ]; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq golang-go golang-golang-x-mod-dev; \
	else echo "Install golang-go and golang-golang-x-mod-dev: they check proofs." >&2; exit 1; fi
	GO111MODULE=off GOPATH=$(GO_SOURCES) GOCACHE="$(CURDIR)/.cache/go" go build -o $@ $<

# aics-witness needs Python 3.12. Without one, the same tests run against witness-log alone.
witness:
	@[ -x .cache/witness/bin/aics-witness ] || { \
	if [ -n "$(WITNESS_PYTHON)" ]; then $(WITNESS_PYTHON) -m venv .cache/witness; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -q -y -p "$(CURDIR)/.cache/witness" -c conda-forge python=3.12 pip; \
	else echo "No Python 3.12, so aics-witness is skipped." >&2; exit 0; fi && \
	.cache/witness/bin/pip install --quiet --disable-pip-version-check 'aics-witness~=0.1.0'; }
