PYTHON ?= python3
BIN := .venv/bin
NPM := npm install --silent --no-package-lock --ignore-scripts
MERMAID := 12.4.0
VENDOR := phasegate/review/static/vendor

WINE := $(BIN)/python -m tests.windows.wine pytest -q -n auto -p no:cacheprovider
# What must pass on Windows and macOS too. The other tests need a POSIX system around them.
PORTABLE := $(shell cat tests/windows/portable.txt)

.PHONY: generate docs demo test test-newest test-slow test-windows test-windows-short coverage lint bench stress mutate screenshots vendor

demo: .venv/ready
	$(BIN)/phasegate demo

test: .venv/ready
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow and not long"

# Those and the long stories, on the newest Python that conda-forge has. Remove .tools/python to get a later one.
test-newest: .venv/newest/ready
	.venv/newest/bin/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: .venv/ready .tools/page/ready
	$(BIN)/pytest -q -n auto -m "slow or long"

# The installed wheel on Windows's Python and git, under Wine.
test-windows: .venv/ready .tools/wine/git/bin/git.exe
	$(BIN)/python -m tests.windows.wine phasegate demo
	$(WINE) $(PORTABLE)

test-windows-short: .venv/ready .tools/wine/git/bin/git.exe
	$(WINE) tests/windows tests/statemachine/test_system.py

.tools/wine/git/bin/git.exe:
	tests/windows/install.sh

# Branch coverage of the pure rules by their direct tests alone. It fails if one is missed.
coverage: .venv/ready
	$(BIN)/pytest -q tests/statemachine/rules tests/statemachine/*/rules --cov --cov-fail-under=100

lint: .venv/ready .tools/page/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports --no-cache
	.tools/page/node_modules/.bin/biome ci --error-on-warnings

stress: .venv/ready
	PHASEGATE_STRESS=1 $(BIN)/pytest -q tests/test_faults.py tests/statemachine/teams/test_team.py \
		tests/statemachine/test_properties.py tests/statemachine/test_next_step.py
	PHASEGATE_STRESS=1 $(BIN)/pytest -q -n auto tests/walks/test_walk.py

mutate: .venv/ready
	$(BIN)/python -m tests.mutate

# An installed wheel and its peers, in a network namespace that has only loopback. ONLY names some benchmarks.
bench:
	$(PYTHON) -m venv .tools/bench
	.tools/bench/bin/pip install --quiet '.[postgres]' prusik==0.230.0 eventsourcing playwright pytest
	unshare $$([ "$$(id -u)" = 0 ] || echo -c --keep-caps) -n \
		sh -c 'ip link set lo up && .tools/bench/bin/python benchmarks/run.py $(ONLY)'

# The manual as a site with search, in .tools/site. A link that leads nowhere fails it.
docs: .venv/ready
	$(BIN)/mkdocs build --strict

generate: .venv/ready
	$(BIN)/python -m docs.generate

screenshots: .venv/ready
	$(BIN)/python -m docs.screenshots

# The libraries that the review page is served with.
vendor:
	$(NPM) --prefix .tools/vendor @mermaid-js/tiny@$(MERMAID) mermaid@$(MERMAID)
	gzip -9n <.tools/vendor/node_modules/@mermaid-js/tiny/dist/mermaid.tiny.js >$(VENDOR)/mermaid.js.gz
	cp .tools/vendor/node_modules/@mermaid-js/tiny/LICENSE $(VENDOR)/mermaid.LICENSE
	(cd .tools/vendor/node_modules && find * -type f -iname 'licen[cs]e*' ! -path '@types/*' ! -name '*.*js' \
		| LC_ALL=C sort | xargs tail -n +1) >$(VENDOR)/mermaid.dependencies.LICENSE

# What checks the page's scripts and its accessibility.
.tools/page/ready: Makefile
	$(NPM) --prefix .tools/page @biomejs/biome@2.6.11 axe-core@4.14.1
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,postgres]'
	touch $@

.tools/python/bin/python:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/python" --channel conda-forge python

.venv/newest/ready: pyproject.toml .tools/python/bin/python
	.tools/python/bin/python -m venv --clear .venv/newest
	.venv/newest/bin/pip install --quiet --editable '.[dev,postgres]'
	touch $@
