AM_CPPFLAGS = -D_GNU_SOURCE -iquote $(srcdir)/src -iquote gen -include gen/build.h $(DEPS_CFLAGS) \
	-DCONFIG_FILE='"$(sysconfdir)/scanward.conf"' \
	-DSTATE_DIR='"$(localstatedir)/lib/scanward"' \
	-DRUN_DIR='"$(runstatedir)/scanward"'
AM_CFLAGS = -std=c11 -pthread $(WARN_CFLAGS) $(HARDEN_CFLAGS)
AM_LDFLAGS = -pthread -Wl,--as-needed $(HARDEN_LDFLAGS)

ARFLAGS = cr

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh tests/fuzz
dist_man_MANS = doc/scanward.8 doc/scanward-relay.8 doc/scanward.conf.5
dist_doc_DATA = NEWS README doc/architecture.md doc/backends.md doc/blocking.md doc/detection.md \
	doc/detection.svg doc/fleet.md doc/floods.md doc/glossary.md doc/operation.md doc/performance.md \
	doc/recipes.md doc/relay.md doc/report.png doc/reports.md doc/testing.md
check_PROGRAMS =
TESTS =

include src/Makefile.inc
include bpf/Makefile.inc
include nft/Makefile.inc
include dist/Makefile.inc
include tests/unit/Makefile.inc
include tests/tools/Makefile.inc
include tests/bench/Makefile.inc
