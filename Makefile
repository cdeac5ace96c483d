PROFILE ?= release
export PROFILE

.PHONY: setup
setup:
	scripts/setup.sh
	scripts/build.sh
