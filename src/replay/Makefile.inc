libshell_a_SOURCES += \
	src/replay/file.c src/replay/file.h \
	src/replay/log.c src/replay/log.h \
	src/replay/log_time.c src/replay/log_time.h \
	src/replay/pcapng.c src/replay/pcapng.h \
	src/replay/replay.c src/replay/replay.h \
	src/replay/stream.c src/replay/stream.h \
	src/replay/warnings.c src/replay/warnings.h
