# Each target does its own set-up. They need Rust (by rustup) and a C compiler; tests also need Python 3.11+,
# and `interop` and `lint` need Node.js 20+. `interop` also uses Go, a JDK and Maven, and says what it skips without them.

VENV := .venv/bin
NODE_MODULES := tests/interop/node_modules/.package-lock.json
TOOLS := target/interop/tools
# Stores beyond SQLite and PostgreSQL, as in `make run FEATURES=mongodb`. Their drivers would slow the first build.
FEATURES :=
ALL_STORES := cassandra,mongodb
NATIVE := --release -p tailrace -p tailrace-tests
COMPONENT := --target wasm32-wasip2 --profile component

.PHONY: run build test interop bench lint dist handler host dist-host components wasm-target databases

run: host
	target/release/tailrace serve $(ARGS)

# The host's build script would build the handler too, but cargo shows nothing of a build script's progress.
handler: wasm-target
	cargo build $(COMPONENT) -p tailrace-handler

host: handler
	cargo build --release -p tailrace --features '$(FEATURES)'

dist-host: handler
	cargo build --profile dist -p tailrace --features $(ALL_STORES)

build: host components

components: wasm-target
	cargo build $(COMPONENT) -p tailrace-spin-sqlite
	cargo build $(COMPONENT) -p tailrace-spin-postgres

test interop bench: FEATURES := $(ALL_STORES)

test: build $(VENV)/pytest
	cargo test -p tailrace-front -p tailrace-handler
	cargo test $(NATIVE)
	$(VENV)/pytest tests/server examples

interop: build databases $(VENV)/pytest $(NODE_MODULES) $(TOOLS)/bin/weed
	PATH="$(abspath $(TOOLS))/bin:$$PATH" $(VENV)/pytest tests/interop
	$(VENV)/pytest tests/server/api --platforms tailrace-mongodb,tailrace-cassandra
	for store in mongodb cassandra; do \
	  TEST_STORE=$$store cargo test $(NATIVE) --test component -- stream_config at_timestamp || exit; \
	done

# Naming the server gives the benchmark's dependencies the features with which they are already compiled.
bench: build
	cargo bench -p tailrace -p tailrace-bench --bench bench -- $(ARGS)

lint: handler $(VENV)/pytest
	cargo fmt --all --check
	.ci/same-features
	cargo clippy $(NATIVE) -p tailrace-bench --all-targets -- -D warnings
	cargo clippy -p tailrace-front -p tailrace-handler --all-targets -- -D warnings
	cargo clippy $(COMPONENT) -p tailrace-handler -p tailrace-spin-sqlite -p tailrace-spin-postgres -p tailrace-unruly -- -D warnings
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy examples .ci/layers.py
	$(VENV)/python .ci/layers.py
	npx --yes --package typescript@7.1.2 tsc --project handler/src/app/console
	npx --yes --package typescript@7.1.2 tsc --project examples/browser --moduleDetection force
	npx --yes prettier@3.10.3 --print-width 110 --check 'handler/src/app/console/**/*.js' 'examples/browser/*.js'

dist: dist-host components
	deploy/dist

databases:
	.ci/databases

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

$(VENV)/pytest: tests/requirements.txt
	python3 -m venv .venv
	$(VENV)/pip install --quiet --requirement $<
	@touch $@

$(NODE_MODULES): tests/interop/package-lock.json
	cd tests/interop && npm ci --no-audit --no-fund

$(TOOLS)/bin/weed:
	@if command -v micromamba >/dev/null; then \
	  micromamba create --yes --quiet --prefix $(abspath $(TOOLS)) --override-channels --channel conda-forge \
	    terraform terraform-provider-aws docker-compose seaweedfs; \
	else echo "WITHOUT micromamba, TERRAFORM, COMPOSE AND SEAWEEDFS ARE TESTED ONLY IF THEY ARE ON PATH"; fi
