scanward_SOURCES += \
	src/cli/arguments.c src/cli/arguments.h \
	src/cli/check.c \
	src/cli/fleet.c \
	src/cli/fleet_report.c src/cli/fleet_report.h \
	src/cli/host_ports.c src/cli/host_ports.h \
	src/cli/local.c \
	src/cli/main.c \
	src/cli/needs.c src/cli/needs.h \
	src/cli/no_daemon.c src/cli/no_daemon.h \
	src/cli/past.c \
	src/cli/remote.c \
	src/cli/replay.c \
	src/cli/scan_table.c src/cli/scan_table.h

scanward_relay_SOURCES += \
	src/cli/arguments.c \
	src/cli/relay_main.c
