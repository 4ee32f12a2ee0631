# What the browser tests need besides Playwright: Chromium, and axe-core to judge accessibility.
AXE_VERSION := 4.14.1
AXE := .cache/axe/.$(AXE_VERSION)

.PHONY: chromium

chromium:
	@if command -v "$${CHROMIUM:-chromium}" >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium; \
	else echo "Install chromium, or name its program in CHROMIUM." >&2; exit 1; fi

$(AXE):
	@command -v npm >/dev/null || { echo "Install npm: axe-core comes from it." >&2; exit 1; }
	mkdir -p $(@D)
	npm install --prefix $(@D) --no-audit --no-fund --no-package-lock --ignore-scripts \
		axe-core@$(AXE_VERSION)
	@touch $@
