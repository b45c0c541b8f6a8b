scanward_SOURCES += \
	src/daemon/block_command.c src/daemon/block_command.h \
	src/daemon/commands.c src/daemon/commands.h \
	src/daemon/daemon.c src/daemon/daemon.h \
	src/daemon/loop.c \
	src/daemon/monitor.c src/daemon/monitor.h \
	src/daemon/open_sessions.c src/daemon/open_sessions.h \
	src/daemon/overview.c src/daemon/overview.h \
	src/daemon/relay_watch.c src/daemon/relay_watch.h \
	src/daemon/reload.c src/daemon/reload.h \
	src/daemon/why.c src/daemon/why.h
