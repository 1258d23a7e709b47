# Needs Python 3.11+, Node and make. Everything else is installed into this checkout.
PYTHON ?= python3
FILE ?= examples/review/sample.txt

BIN := .venv/bin
UV := .tools/uv/bin/uv
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/node_modules/.bin:$(PATH)
export CONCURSUS_CACHE ?= $(CURDIR)/.tools/cache
export PLAYWRIGHT_BROWSERS_PATH := $(CURDIR)/.tools/browsers
export CDK_DISABLE_CLI_TELEMETRY := true
export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 20
# Or each of the many processes that the tests start would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

TOOLS := .venv/.installed node_modules/.installed
EMULATOR := .tools/emulator/.installed

.PHONY: demo test pytest lint e2e bench mission install pins

demo: $(TOOLS)
	$(BIN)/concursus plan examples/review --format tree
	AWS_EC2_METADATA_DISABLED=true node_modules/.bin/cdk --no-notices synth --quiet
	$(BIN)/concursus run examples/review --local --input "document=@$$FILE" --select format.report
demo: export FILE := $(FILE)

test: lint pytest

pytest: $(TOOLS) $(EMULATOR)
	@command -v $(or $(CHROMIUM),chromium) >/dev/null || command -v google-chrome >/dev/null || $(BIN)/playwright install --only-shell chromium
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: $(TOOLS) $(EMULATOR)
	$(BIN)/pytest tests/e2e

bench: $(TOOLS) $(EMULATOR)
	$(BIN)/python -m benchmarks

# Offline, even where a Kaggle account is set.
mission: .venv/.installed
	KAGGLE_KEY= $(BIN)/python examples/lycurgus/compete.py digits diabetes

install: $(TOOLS)

# Rewrites the pinned lists: names and versions only.
PIN := $(UV) pip compile --quiet --no-header --no-annotate --python-version 3.11
pins: $(UV)
	$(PIN) --universal pyproject.toml --all-extras --group dev -o requirements-dev.txt
	$(PIN) supervisor_lambda/requirements.in -c requirements-dev.txt -o supervisor_lambda/requirements.txt
	echo ministack==1.5.33 | $(PIN) - -o tests/e2e/emulator/requirements.txt

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv==0.14.0

.venv/.installed: requirements-dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/uv/bin/python .venv
	$(UV) pip install --quiet --python .venv -r requirements-dev.txt -e .
	touch $@

# The emulator pins an older botocore, so it has an environment of its own.
$(EMULATOR): tests/e2e/emulator/requirements.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/uv/bin/python .tools/emulator
	$(UV) pip install --quiet --python .tools/emulator -r $<
	touch $@

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	touch $@
