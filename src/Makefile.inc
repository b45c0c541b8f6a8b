sbin_PROGRAMS = scanward scanward-relay
noinst_LIBRARIES = libpure.a libshell.a

# libpure makes no system calls: bytes, the time and random seeds come in as arguments. libshell
# talks to the kernel and the disk. The programs' own sources are the wiring.
libpure_a_SOURCES =
libshell_a_SOURCES =
scanward_SOURCES =
scanward_relay_SOURCES =

# A folder includes headers only from itself and from those above it. tests/includes checks that.
include src/base/Makefile.inc
include src/packet/Makefile.inc
include src/config/Makefile.inc
include src/engine/Makefile.inc
include src/known/Makefile.inc
include src/blocks/Makefile.inc
include src/policy/Makefile.inc
include src/events/Makefile.inc
include src/sys/Makefile.inc
include src/settings/Makefile.inc
include src/log/Makefile.inc
include src/host/Makefile.inc
include src/firewall/Makefile.inc
include src/capture/Makefile.inc
include src/synguard/Makefile.inc
include src/cloak/Makefile.inc
include src/control/Makefile.inc
include src/state/Makefile.inc
include src/history/Makefile.inc
include src/replay/Makefile.inc
include src/report/Makefile.inc
include src/pipeline/Makefile.inc
include src/repair/Makefile.inc
include src/shed/Makefile.inc
include src/feeds/Makefile.inc
include src/fleet/Makefile.inc
include src/relay/Makefile.inc
include src/daemon/Makefile.inc
include src/cli/Makefile.inc

PROJECT_LIBS = libshell.a libpure.a $(DEPS_LIBS)
scanward_LDADD = $(PROJECT_LIBS)
scanward_DEPENDENCIES = libshell.a libpure.a
scanward_relay_LDADD = $(PROJECT_LIBS)
scanward_relay_DEPENDENCIES = libshell.a libpure.a
