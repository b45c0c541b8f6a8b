bench_programs = tests/bench/capture tests/bench/connections tests/bench/engine tests/bench/pooling
check_PROGRAMS += $(bench_programs)

# One by one: the folder as a whole would bring the built programs along.
EXTRA_DIST += \
	tests/bench/__main__.py \
	tests/bench/accuracy.py \
	tests/bench/blocking.py \
	tests/bench/cost.py \
	tests/bench/fleet.py \
	tests/bench/floods.py \
	tests/bench/growth.py \
	tests/bench/history.py \
	tests/bench/hosts.py \
	tests/bench/known.py \
	tests/bench/logs.py \
	tests/bench/offline.py \
	tests/bench/peers.py \
	tests/bench/run \
	tests/bench/scale.py \
	tests/bench/sight.py \
	tests/bench/synguard.py \
	tests/bench/synthetic.h \
	tests/bench/table.py \
	tests/bench/xdp_program.py

# BENCH holds arguments for tests/bench/run, such as the parts to run.
.PHONY: bench
bench: all $(bench_programs) tests/tools/flood
	SCANWARD=$(abs_builddir)/scanward $(srcdir)/tests/bench/run $(BENCH)
