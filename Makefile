# docs/install.md and docs/testing.md describe these targets.

.DEFAULT_GOAL := setup
.NOTPARALLEL:
.PHONY: setup demo samples install uninstall deb bench lint \
	quick test test-gpu test-gst128 test-aarch64 test-exporters test-fleet test-python \
	test-install wheel soak fuzz

setup:
	scripts/setup.sh
	scripts/build.sh

demo:
	scripts/demo.sh

samples:
	scripts/samples.sh

# Under sudo there is no cargo, and a build would leave root's files in the checkout.
install: $(if $(SUDO_USER),,setup)
	scripts/install.sh

uninstall:
	scripts/install.sh remove

deb: setup
	scripts/deb.sh

bench:
	scripts/bench.sh $(BENCH_ARGS)

lint:
	scripts/lint.sh

quick:
	scripts/quick.sh

test:
	scripts/test.sh cpu

test-gpu:
	scripts/test.sh gpu

test-gst128 test-aarch64 test-exporters test-fleet test-python wheel:
	scripts/$@.sh

soak:
	scripts/test.sh soak

test-install:
	tests/install/run.sh

fuzz:
	scripts/fuzz.sh
