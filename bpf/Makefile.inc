bpf_sources = \
	bpf/blocks.h \
	bpf/budgets.h \
	bpf/cookies.h \
	bpf/maps.h \
	bpf/probes.h \
	bpf/segment.h \
	bpf/shed.h \
	bpf/tier.c
EXTRA_DIST += $(bpf_sources)

if HAVE_XDP
libshell_a_SOURCES += \
	src/capture/bpf/copies.c src/capture/bpf/copies.h \
	src/capture/bpf/program.c src/capture/bpf/program.h \
	src/capture/bpf/shared.h \
	src/capture/xdp/cookies.c src/capture/xdp/cookies.h \
	src/capture/xdp/links.c src/capture/xdp/links.h \
	src/capture/xdp/merge.c src/capture/xdp/merge.h \
	src/capture/xdp/xdp.c

BUILT_SOURCES += gen/tier.skel.h
CLEANFILES += gen/tier.debug.o gen/tier.o gen/tier.skel.h
src/capture/bpf/program.$(OBJEXT): gen/tier.skel.h

gen/tier.debug.o: $(bpf_sources) src/capture/bpf/shared.h src/base/share.h src/base/bucket.h \
		src/base/counters.h src/base/hash.h src/base/sampling.h src/base/ports.h src/base/units.h \
		src/base/util.h src/host/tcp_offer.h
	$(AM_V_GEN)$(MKDIR_P) gen && $(CLANG) -target bpf -mcpu=v2 -O2 -g -ffreestanding \
		$(BPF_CFLAGS) -ffile-prefix-map=$(abs_builddir)=. -iquote $(srcdir)/src \
		-c $(srcdir)/bpf/tier.c -o $@

# Linking keeps the type information that the kernel needs, and drops the rest of -g.
gen/tier.o: gen/tier.debug.o
	$(AM_V_GEN)$(BPFTOOL) gen object $@ gen/tier.debug.o

# The skeleton holds the object itself, which is so built into the program.
gen/tier.skel.h: gen/tier.o
	$(AM_V_GEN)$(BPFTOOL) gen skeleton gen/tier.o name tier >$@.new && mv $@.new $@
endif
